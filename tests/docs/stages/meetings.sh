# The page holds its own meeting, and a unique prefix of an id is enough.
MEETING=mt_
