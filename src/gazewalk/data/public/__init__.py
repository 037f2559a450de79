"""Other people's published data, which are downloaded and never shipped."""
