# sparkfair audit --config conf/example.yaml
# Relative paths start at this file's folder. docs/options.md lists the keys.
format_version: 1

# Made-up loan decisions: sparkfair.demo.lending(), totalled by group and outcome.
data: lending.csv
frequency: people

protected: [race, sex, age]
outcome: approved
favorable: 1
bins:
  age: [30, 40, 50, 60]
reference: {race: White, sex: Male}

suppress_below: 10

# The table hides a bias where race, sex and age meet, so this gate trips: the outputs are written, and the exit code is 3.
fail_on: [verdict]

outputs:
  json: ../out/example.json
  html: ../out/example.html
  tables: ../out/tables
