contracts_sources = files(
  'contract.c',
  'earliest.c',
  'exhaustive.c',
  'job.c',
  'planner.c',
  'preference.c',
  'together.c',
)
