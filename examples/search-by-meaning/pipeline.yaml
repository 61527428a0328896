apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: shop
spec:
  source:
    postgres:
      uri: {secret: shop-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - {name: product, table: products, columns: [id, name, description, price]}
    - {name: brand, table: brands, columns: [name]}

  embeddings:
    - field: vector
      input: [name, description, brand.name]   # a new price changes none of these, and so costs nothing
      url: http://127.0.0.1:18090/v1/embeddings
      model: sentence-transformers/all-MiniLM-L6-v2
      dimensions: 384

  index:
    alias: shop
    settings: {number_of_shards: 1, number_of_replicas: 0}
