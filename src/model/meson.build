model_sources = files(
  'details.c',
  'notice.c',
  'placement.c',
  'promise.c',
  'roster.c',
  'shape.c',
)
