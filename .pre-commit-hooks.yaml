# Loops and listeners show only in the whole set, so these get folders in `args` and not the changed files.
- id: tide-lint
  name: tide lint
  description: Report all that a load of these Reflexes would refuse or warn of.
  entry: tide lint
  args: [.]
  language: python
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: tide-test
  name: tide test
  description: Run the scenario files in simulated time.
  entry: tide test
  args: [.]
  language: python
  files: \.(ya?ml|json)$
  pass_filenames: false
