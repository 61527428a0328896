apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: products
spec:
  source:
    mysql:
      uri: {secret: catalog-db, key: uri}
      replicaUri: {secret: catalog-db, key: replicaUri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}
  consumers: 2

  tables:
    - name: product
      table: products
      where: status <> 'discontinued'
      columns: [id, name, description, created_at]

    - name: variants
      table: product_variants
      join: {product_id: id}
      shape: List
      orderBy: [id]
      columns: [sku, price, stock]
      aggregates:
        min_price: min(price)
        in_stock: coalesce(max(stock), 0) > 0

    - name: category_path
      table: categories
      join: {id: category_id}
      shape: List
      ancestors: {id: parent_id}
      value: name

  index:
    alias: products
    settings: {number_of_shards: 1, number_of_replicas: 0}
    mappings:
      properties:
        id: {type: long}
        name: {type: text}
        description: {type: text}
        created_at: {type: date}
        category_path: {type: keyword}
        min_price: {type: scaled_float, scaling_factor: 100}
        in_stock: {type: boolean}
        variants:
          properties:
            sku: {type: keyword}
            price: {type: scaled_float, scaling_factor: 100}
            stock: {type: integer}
