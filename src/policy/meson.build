policy_sources = files(
  'footprint.c',
  'holdings.c',
  'idle.c',
  'metering.c',
  'policy.c',
  'tiers.c',
  'windows.c',
)
