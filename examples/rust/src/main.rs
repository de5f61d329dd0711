use std::env;
use std::error::Error;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use tokio::net::TcpListener;

async fn greet(Path(name): Path<String>) -> String {
    format!("Hello, {name}\n")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let routes = Router::new()
        .route("/healthz", get(|| async {}))
        .route("/greet/{name}", get(greet));
    let port: u16 = env::var("PORT")?.parse()?;
    let listener = TcpListener::bind((env::var("HOST")?, port)).await?;
    Ok(axum::serve(listener, routes).await?)
}
