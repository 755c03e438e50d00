verify_sources = files(
  'contracts.c',
  'cores.c',
  'counts.c',
  'findings.c',
  'history.c',
  'holdings.c',
  'meter.c',
  'nodes.c',
  'series.c',
  'sharing.c',
  'troubles.c',
  'verify.c',
)
