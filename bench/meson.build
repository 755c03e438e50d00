executable('bench-calendar',
  'calendar.c', 'earmark_contender.c', 'sweep_contender.c', 'workload.c',
  dependencies: [internal, cc.find_library('m'), dependency('dl')],
  build_by_default: false,
)
