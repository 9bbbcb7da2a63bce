# A nightly audit of a data lake. Change the locations and columns, then run it on a cluster with:
#
#   spark-submit --master yarn --deploy-mode cluster --files conf/nightly.yaml jobs/nightly.py --config nightly.yaml
#
# Only the driver needs sparkfair installed. conf/databricks.yml runs it as a Databricks job.
format_version: 1
name: loans

data:
  location: hdfs:///lake/loan_decisions  # folders such as decided_on=2025-01-31/; or a catalog table
  format: parquet
  where: channel != 'test'

protected: [race, sex, age]
outcome: decision
favorable: approved
unfavorable: [denied]  # other rows, such as withdrawn ones, are left out and counted
missing:
  race: [unknown, declined to say]
bins:
  age: [25, 40, 62]  # fixed edges keep the groups' names the same from night to night

time_limit: 120
# This protects one report at a time. Two nights' windows overlap and can be subtracted, so guard the result tables,
# and publish only windows that do not overlap.
suppress_below: 10
# Any finding of INVESTIGATE, or anything that could not be measured. To stop only for what was not there the
# night before, use `new`. Others are verdict:sex, impact_ratio<0.8, drift>0.05 and rows<1000.
fail_on: [verdict]

nightly:
  state: hdfs:///audit/loans/state
  day: decided_on
  window: 30
  until: yesterday
  # To notice a new gap within nights, name the first day to watch, and add `change` to `fail_on`.
  # change_since: 2025-04-01

outputs:
  html: hdfs:///audit/loans/latest.html
  tables: hdfs:///audit/loans/results  # or catalog tables: main.audit.loans
