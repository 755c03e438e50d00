foreach name : ['calendar', 'hostlist', 'recurrence', 'schema', 'spellings', 'timeline']
  test(name, executable(name + '_test', name + '_test.c',
                        dependencies: [internal, dependency('cmocka')]))
endforeach
