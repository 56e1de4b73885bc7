//! Fitting a search space to the settings that it is searched around.

use toml::{Table, Value};

use super::tune::{Candidates, Dimension, TuneConfig, read_space, space_error};
use crate::settings::Settings;
use crate::{Error, Result};

/// For each algorithm, the space that is searched unless another is given.
const DEFAULT_SPACES: &str = include_str!("spaces.toml");

impl TuneConfig {
    /// What to search around `base`, which is nothing that is `fixed`. Of a default space, what
    /// `base` leaves no use for is dropped.
    #[doc(hidden)]
    pub fn dimensions(&self, base: &Settings, fixed: &Settings) -> Result<Vec<Dimension>> {
        let open = |space: &Table| {
            let dimensions = read_space("", space)?.into_iter();
            Result::<_>::Ok(dimensions.filter(|own| fixed.get(&own.key).is_none()))
        };
        if !self.space.is_empty() {
            return open(&self.space)?.map(|own| own.fitted(base)).collect();
        }

        let spaces: Table = DEFAULT_SPACES.parse().expect("the default spaces are TOML");
        let name = base.resolve()?.algo.name();
        let missing = || {
            Error::setting("tune.space", format_args!("is missing, and {name} has no default one"))
        };
        let space = spaces.get(name).and_then(Value::as_table).ok_or_else(missing)?;
        Ok(open(space)?.flat_map(|own| own.fitted(base)).collect())
    }
}

impl Dimension {
    /// Checks that the setting takes each choice or bound, and finds out whether it is a count.
    fn fitted(mut self, base: &Settings) -> Result<Self> {
        let key = &self.key;
        let with = |value: &dyn ToString| {
            let (mut settings, value) = (base.clone(), value.to_string());
            let config =
                settings.assign(&format!("{key}={value}")).and_then(|()| settings.resolve());
            config.map_err(|error| space_error(key, format_args!("cannot be {value}: {error}")))
        };

        match &mut self.candidates {
            Candidates::Listed { choices } => {
                choices.iter().try_for_each(|choice| with(choice).map(drop))?;
            }
            Candidates::Between { low, high, whole, .. } => {
                // A keyword of the environment keeps the type that it is written in.
                let [low, high] = [*low, *high]
                    .map(|bound| if *whole { Value::from(bound as i64) } else { bound.into() });
                let is_count =
                    |config| Settings::from(&config).get(key).is_some_and(Value::is_integer);
                *whole = is_count(with(&low)?) & is_count(with(&high)?);
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn default_space(base: &str) -> Vec<Dimension> {
        let base = Settings::from_toml(&format!("env.id = 'Pendulum-v1'\n{base}"), "base").unwrap();
        TuneConfig::default().dimensions(&base, &Settings::default()).unwrap()
    }

    #[test]
    fn an_algorithm_takes_all_of_its_default_space() {
        let spaces: Table = DEFAULT_SPACES.parse().unwrap();
        for name in spaces.keys() {
            let dataset = if name == "bc" { "algo.dataset = 'demos.npz'" } else { "" };
            let space = default_space(&format!("algo.name = '{name}'\n{dataset}"));
            assert_eq!(space.len(), spaces[name]["algo"].as_table().unwrap().len(), "{name}");
        }
    }

    #[test]
    fn a_default_space_leaves_out_what_would_have_no_effect() {
        let has_clipping =
            |base| default_space(base).iter().any(|own| own.key == "algo.clip_range");
        assert_eq!(["", "algo.objective = 'vanilla'"].map(has_clipping), [true, false]);
    }
}
