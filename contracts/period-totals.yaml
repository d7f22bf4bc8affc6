# yaml-language-server: $schema=../docs/contract.schema.json
# The old system is gone, and its audited totals are all that is left. They are the source.
version: 1
id: period-totals
title: Audited monthly totals
owners: [finance-owner]
source: legacy
target: warehouse
snapshot: {kind: frozen, label: Totals as audited for the first quarter of 2026}

tables:
  - id: monthly_totals
    target:
      query: |
        SELECT strftime(billed_on, '%Y-%m') AS period, count(*) AS invoices, sum(amount) AS revenue
        FROM invoices GROUP BY period
    key: [period]
    columns:
      revenue: {tolerance: {percent: 0.01}}
    reveal: [period, invoices, revenue]
