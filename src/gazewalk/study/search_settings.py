"""The study file's `[search]`: which columns describe a search experiment."""

from gazewalk.settings import Section


class SearchSettings(Section):
    pass
