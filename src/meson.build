# In the order of their layers: each folder may include only those before it.
foreach folder : ['base', 'model', 'count', 'place', 'contracts', 'policy', 'store', 'ledger',
                  'admit', 'verify', 'formats', 'api', 'client', 'replay', 'follow', 'server', 'cli']
  subdir(folder)
endforeach

library_sources = (base_sources + model_sources + count_sources + place_sources + contracts_sources
                   + policy_sources + store_sources + ledger_sources + admit_sources
                   + verify_sources + formats_sources + api_sources + client_sources)
program_sources = replay_sources + follow_sources + server_sources + cli_sources
