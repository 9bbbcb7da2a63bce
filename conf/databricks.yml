# A Databricks bundle that runs a nightly audit as a wheel task. Upload the wheel and your copy of
# conf/nightly.yaml to a volume, with its `state` and `html` under /Volumes too.
# docs/platforms.md says which ortools to pin for each runtime. This file has not been run on Databricks.
bundle:
  name: sparkfair-nightly

variables:
  cluster_id:
    description: The cluster to run on

resources:
  jobs:
    loan_audit:
      name: Nightly loan audit
      schedule:
        quartz_cron_expression: 0 30 2 * * ?
        timezone_id: UTC
      tasks:
        - task_key: audit
          existing_cluster_id: ${var.cluster_id}
          python_wheel_task:
            package_name: sparkfair
            entry_point: task  # fails the task when a gate does not pass
            parameters: [nightly, --config, /Volumes/main/audit/files/nightly.yaml]
          libraries:
            - pypi: {package: ortools==9.7.2996}  # for 15.4 and 16.4; the newest would replace its numpy
            - whl: /Volumes/main/audit/files/sparkfair-0.2.0-py3-none-any.whl
