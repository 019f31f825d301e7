base: &base {size: 1, colour: red}
merged: {size: 2, <<: *base, shape: round}
numbers: [1000000, 0755, 0x1f, 1e3, 1.10, 12345678901234567890, 1_000, 12:30]
words: [yes, no, on, ~, 2024-01-02, "", "null"]
1.10: float
on: boolean
nothing: null
web: {port: 80}
global: {domain: example.com, db: {auth: {user: shop}}}
books: {enabled: true, limits: {memory: null}}
cache: {enabled: false}
tags: {fun: true}
imported: {limits: {cpu: own}}
