model_sources = files(
  'details.c',
  'placement.c',
  'promise.c',
  'shape.c',
)
