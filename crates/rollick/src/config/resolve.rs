//! From unchecked settings to a config.

use serde::Deserialize;
use toml::Value;

use super::root::Config;
use super::schema::keys;
use crate::algorithm::Algo;
use crate::bonus::tables::{BonusConfig, ModuleBonus};
use crate::settings::{Fault, Problem, Reader, Settings, TAG, check, suggestion};
use crate::{Error, Result};

impl Settings {
    /// Fills in the defaults, and checks the result.
    pub fn resolve(&self) -> Result<Config> {
        let mut table = self.table().clone();
        if let Some(Value::Table(algo)) = table.get_mut("algo") {
            algo.entry(TAG).or_insert(Algo::default().name().into());
        }

        let bonuses = BonusConfig::take_modules(table.get_mut("bonus"))
            .map_err(|error| self.locate(error))?;
        let config = Config::deserialize(Reader { value: &table.into(), key: String::new() });
        let mut config = config.map_err(|fault| self.locate(explain(fault)))?;
        for (name, value) in &bonuses {
            let bonus = ModuleBonus::deserialize(Reader { value, key: format!("bonus.{name}") });
            let bonus = bonus.map_err(|fault| self.locate(explain(fault)))?;
            config.bonus.modules.insert(name.clone(), bonus);
        }
        config.env.imply_defaults(|key| self.get(key).is_some());

        self.check_memory(&config).and(config.validate()).map_err(|error| self.locate(error))?;
        Ok(config)
    }

    /// `"none"` unsets the table, which would bring the algorithm's default memory back.
    fn check_memory(&self, config: &Config) -> Result<()> {
        let is_declined = self.get("network.memory").is_some() && config.network.memory.is_none();
        let has_default =
            config.algo.algorithm().is_ok_and(|own| own.network().memory_size.is_some());
        check::that(
            !(is_declined && has_default),
            "network.memory",
            format_args!("cannot be none for {}; without it, use ddpg", config.algo.name()),
        )
    }
}

fn explain(Fault { key, problem }: Fault) -> Error {
    let table = key.unwrap_or_default();
    let (name, known) = match problem {
        Problem::Other(problem) => return Error::setting(&table, problem),
        Problem::UnknownKey { name, known } => (name, known),
    };

    let mut homes: Vec<_> =
        keys().into_iter().filter(|(_, key)| *key == name).map(|(home, _)| home).collect();
    // The likeliest comes first.
    homes.sort_by_key(|home| home != "algo");
    let help = if table == "algo" && homes.contains(&table) {
        format!("algo.{name} is a setting of another algorithm; this one has: {}", known.join(", "))
    } else if homes.is_empty() || homes.contains(&table) {
        suggestion(&name, known)
    } else {
        let places: Vec<_> = homes.iter().map(|home| place_name(home)).collect();
        format!("it belongs {}", places.join(" or "))
    };
    let message = format!("unknown key {name:?} {}; {help}", place_name(&table));
    Error::Setting { key: if table.is_empty() { name } else { format!("{table}.{name}") }, message }
}

fn place_name(table: &str) -> String {
    if table.is_empty() { "at the top level".to_owned() } else { format!("in [{table}]") }
}
