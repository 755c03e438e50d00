count_sources = files(
  'availability.c',
  'calendar.c',
  'check.c',
  'demand.c',
  'first_available.c',
  'fit.c',
  'holder.c',
  'occupancy.c',
  'room.c',
  'time_index.c',
  'timeline.c',
  'unbound.c',
)
