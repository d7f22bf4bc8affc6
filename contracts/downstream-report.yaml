# yaml-language-server: $schema=../docs/contract.schema.json
# A report that people rely on, compared as the query that makes it on each side.
version: 1
id: downstream-report
title: Invoices by customer
owners: [sales-owner]
source: legacy
target: warehouse
snapshot: {kind: frozen, label: First quarter of 2026}

tables:
  - id: customer_report
    source:
      query: |
        SELECT CustomerId, count(*) AS Invoices, max(BilledOn) AS LastBilled
        FROM Invoices WHERE Plan <> 'trial' GROUP BY CustomerId
    target:
      query: |
        SELECT customer_id, count(*) AS invoices, max(billed_on) AS last_billed
        FROM invoices GROUP BY customer_id
    key: [customer_id]
    reveal: [invoices, last_billed]
