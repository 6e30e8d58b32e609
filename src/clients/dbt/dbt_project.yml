name: managed_models
version: "0.2.0"
config-version: 2
require-dbt-version: ">=1.8.0"
macro-paths: [macros]

on-run-end:
  - "{{ managed_models.release_replaced_models() }}"
