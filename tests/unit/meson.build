foreach name : ['calendar', 'checkpoint',
                'claims', 'hostlist', 'occupancy', 'packing', 'parts', 'placement', 'ranges',
                'recurrence', 'schedulers', 'schema', 'shaped', 'spellings',
                'time_index', 'timeline', 'windows']
  test(name, executable(name + '_test', name + '_test.c',
                        dependencies: [internal, dependency('cmocka')]))
endforeach
