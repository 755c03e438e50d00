replay_sources = files(
  'replay.c',
)
