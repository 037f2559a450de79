"""The report: each module makes one section from a study's results, and `page` renders them."""
