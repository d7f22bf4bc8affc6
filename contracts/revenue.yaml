# yaml-language-server: $schema=../docs/contract.schema.json
# A revenue model, checked row by row and then by month, plan and customer to 0.01%.
version: 1
id: revenue
title: Subscription revenue
owners: [finance-owner]
source: legacy
target: warehouse
snapshot: {kind: frozen, label: Books closed on 2026-03-31}

tables:
  - id: invoices
    key: [invoice_id]
    columns:
      amount:
        source: AmountCents
        scale: 0.01
        # The new model works out discounts to the cent in another order.
        tolerance: {absolute: 0.01}
        examples: [{source: 120000, target: 1200.00}]
    exclude:
      - {id: trials, side: source, where: "Plan = 'trial'", reason: Trials were never billed}
    reveal: [invoice_id, billed_on, plan, amount]
    measures:
      - id: revenue
        value: sum(amount)
        by: ["date_trunc('month', billed_on) AS month", plan, customer_id]
        tolerance: {percent: 0.01}
        spike: {percent: 25}

exceptions:
  - id: price-rise
    owner: finance-owner
    reason: List prices rose on 1 March
    expires: 2099-12-31
    table: invoices
    kind: spike
    check: revenue
    keys: [2026-03-01]
