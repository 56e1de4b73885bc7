//! The config's JSON Schema, for editors and for the reference page.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, schema_for};
use serde_json::{Value, json};

use super::root::Config;
use super::tune::TuneConfig;
use crate::algorithm::Algo;
use crate::bonus::tables::ModuleBonus;
use crate::learning::OptimizerConfig;
use crate::settings::EnvConfig;
use crate::train::off_policy::HerConfig;
use crate::train::on_policy::TaskEmbedding;

/// The JSON Schema of a config file.
pub fn schema() -> Value {
    let settings =
        SchemaSettings::draft07().with_transform(RecursiveTransform(as_the_reader_takes_it));
    let mut generator = settings.into_generator();
    let module_bonus = generator.subschema_for::<ModuleBonus>();
    let mut schema = generator.into_root_schema_for::<Config>().to_value();

    let definitions = &mut schema["definitions"];
    definitions["BonusConfig"]["additionalProperties"] = module_bonus.to_value();
    definitions["ModuleBonus"]["required"] = json!(["module"]);

    // The first algorithm is the default, so its table may leave the name out.
    let default_algo =
        schema.pointer_mut("/definitions/Algo/oneOf/0").and_then(Value::as_object_mut);
    default_algo.expect("the schema lists the algorithms").remove("required");
    schema
}

/// Every setting of any algorithm, as its table (empty for the top level) and its name.
pub fn keys() -> Vec<(String, String)> {
    let (mut keys, env) = (Vec::new(), schema_for!(EnvConfig).to_value()["properties"].take());
    for algo in Algo::defaults() {
        let (advice, eval) = (Some(Default::default()), Some(Default::default()));
        let config = Config { algo, advice, eval, ..Config::default() };
        let Value::Object(mut top) = json!(config) else { unreachable!("a config is a table") };
        // These are left out of a config while they are empty, or at their default.
        top["env"] = env.clone();
        top["network"]["encoders"] = Value::Null;
        top["network"]["output"] = Value::Null;
        top["task_embedding"] = json!(TaskEmbedding::default());
        top["her"] = json!(HerConfig::default());
        top["optimizer"] = json!(OptimizerConfig::default());
        top["tune"] = json!(TuneConfig::default());
        top.insert("regularizer".into(), json!(config.regularizer));
        top.insert("precision".into(), Value::Null);
        top.insert("losses".into(), Value::Null);
        top.insert("noise".into(), json!(config.noise));
        top["regularizer"]["own"] = Value::Null;
        top.insert("bonus".into(), json!(config.bonus));

        keys.extend(top.into_iter().flat_map(|(name, value)| match value {
            Value::Object(table) => table.into_iter().map(|(key, _)| (name.clone(), key)).collect(),
            _ => vec![(String::new(), name)],
        }));
    }
    keys.sort();
    keys.dedup();
    keys
}

/// Lets a count be text such as `"100k"`, and joins the lines of a doc comment.
fn as_the_reader_takes_it(schema: &mut Schema) {
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint"))
    {
        schema.remove("format");
        schema.insert("type".into(), json!(["integer", "string"]));
        schema.insert("pattern".into(), json!("^[0-9][0-9_.eE]* ?[kKmMgG]?$"));
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
