//! The catalog through a transform that answers at once, beside the plain catalog.

use super::*;

#[test]
#[ignore = "make bench"]
fn an_instant_service_beside_none() {
    // A request is also an answer that changes no document.
    let service = Proxy::to(String::new());
    service.set(|request| Reply::Text(200, String::from_utf8(request.body.to_vec()).unwrap()));

    let products = setting("PRODUCTS", 200_000);
    let mut rig = catalog_rig(products, 2).unprivileged();
    let db = rig.db.another();
    let alias = rig.alias.clone();
    let catalog = Catalog::new(&db, &alias, products);
    round("plain, to warm the JVMs", &rig, &catalog);

    let mut transformed = Vec::new();
    let mut plain = Vec::new();
    for _ in 0..setting("ROUNDS", 3) {
        rig.spec["transform"] = json!({"url": service.url, "version": "1"});
        transformed.push(round("with a transform", &rig, &catalog));
        rig.spec["transform"].take();
        plain.push(round("plain", &rig, &catalog));
    }
    compare_rounds("with a transform against plain", &transformed, &plain);
}
