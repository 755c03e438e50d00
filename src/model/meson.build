model_sources = files(
  'details.c',
  'holder_id.c',
  'notice.c',
  'placement.c',
  'promise.c',
  'roster.c',
  'shape.c',
)
