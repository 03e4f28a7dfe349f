- id: driftgate-lint
  name: driftgate lint
  description: Checks driftgate.yml and its contracts.
  entry: driftgate lint
  language: python
  files: (?i)\.(ya?ml|json|avsc|avro)(\.gz)?$
  pass_filenames: false
