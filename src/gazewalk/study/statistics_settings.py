"""The study file's `[statistics]`: which scanpath statistics the report has."""

from gazewalk.settings import Section


class StatisticsSettings(Section):
    pass
