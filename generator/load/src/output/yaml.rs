//! JSON values as block YAML. Scalars keep their JSON spelling, which YAML also reads.

use serde_json::Value;

pub fn lines(value: &Value) -> Vec<String> {
    let mut out = Vec::new();
    match value {
        Value::Object(entries) if is_block(value) => {
            for (key, value) in entries {
                if is_block(value) {
                    out.push(format!("{key}:"));
                    out.extend(lines(value).iter().map(|line| format!("  {line}")));
                } else {
                    out.push(format!("{key}: {value}"));
                }
            }
        }
        Value::Array(items) if is_block(value) => {
            for (index, line) in items
                .iter()
                .flat_map(|item| lines(item).into_iter().enumerate())
            {
                out.push(format!("{} {line}", if index == 0 { '-' } else { ' ' }));
            }
        }
        _ => out.push(value.to_string()),
    }
    out
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|entries| !entries.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}
