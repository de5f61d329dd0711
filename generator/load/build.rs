//! Generates the gRPC messages from `proto/`, the same files that clients are built from.

use std::error::Error;

use protox::prost_reflect::prost_types::field_descriptor_proto::Type;

/// Messages that the service reads from the JSON that a run prints.
const FROM_JSON: [&str; 7] = [
    "Progress",
    "Output",
    "Result",
    "Statistic",
    "Percentile",
    "Counter",
    "BuildVersion",
];
/// Protobuf's JSON form writes these 64-bit integers as strings.
const QUOTED_INTEGERS: [&str; 5] = [
    "Statistic.count",
    "Statistic.raw_min",
    "Statistic.raw_max",
    "Percentile.count",
    "Counter.value",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut descriptors = protox::compile(["service.proto", "request_source.proto"], ["proto"])?;

    // A run's options stay encoded, because decoding would drop the unknown ones. The service must
    // refuse some of those, and return the rest with the output.
    let messages = descriptors
        .file
        .iter_mut()
        .flat_map(|file| &mut file.message_type);
    for field in messages.flat_map(|message| &mut message.field) {
        if field.type_name() == ".nighthawk.client.CommandLineOptions" {
            field.set_type(Type::Bytes);
            field.type_name = None;
        }
    }

    let mut config = prost_build::Config::new();
    config.disable_comments(["."]).btree_map(["."]);
    config.extern_path(".google.protobuf.Duration", "crate::protobuf::Time");
    config.extern_path(".google.protobuf.Timestamp", "crate::protobuf::Time");
    config.extern_path(
        ".nighthawk.client.RequestOptions.HeaderValue",
        "crate::protobuf::HeaderValue",
    );
    for message in FROM_JSON {
        config.type_attribute(
            format!(".nighthawk.client.{message}"),
            "#[derive(serde::Deserialize)]",
        );
    }
    for field in QUOTED_INTEGERS {
        config.field_attribute(
            field,
            r#"#[serde(default, deserialize_with = "super::quoted_integer")]"#,
        );
    }
    config.field_attribute(
        "Output.options",
        r#"#[serde(deserialize_with = "super::main_options")]"#,
    );
    Ok(config.compile_fds(descriptors)?)
}
