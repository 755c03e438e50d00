client_sources = files(
  'calendar.c',
  'client.c',
  'config.c',
  'libcurl.c',
  'remote.c',
)
