openapi_json = custom_target(
  input: ['document.json', 'common.replies', 'promises.replies', 'questions.replies',
          'site.replies', 'policy.replies', 'notices.replies', 'followers.replies'],
  output: 'openapi.json',
  depend_files: 'build.py',
  command: [find_program('python3'), files('build.py'), '@OUTPUT@', '@INPUT@'],
)

openapi_resources = import('gnome').compile_resources('openapi_files', 'files.xml',
  dependencies: openapi_json,
  c_name: 'openapi',
)
