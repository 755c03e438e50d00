ledger_sources = files(
  'cache.c',
  'ceilings.c',
  'changes.c',
  'journal.c',
  'lookup.c',
  'meter.c',
  'notices.c',
  'optimistic.c',
  'partitions.c',
  'policies.c',
  'pool_text.c',
)
