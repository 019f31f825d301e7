kind: OfStore
