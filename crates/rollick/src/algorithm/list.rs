//! Turns the list of algorithms into their modules and the `Algo` enum.

macro_rules! algorithms {
    ($($(#[$attribute:meta])* $module:ident::$type:ident is $kind:ident: $summary:literal,)*) => {
        $(mod $module;)*

        /// The algorithms' settings, which are public under [`config`](crate::config).
        pub(crate) mod tables {
            $(pub use super::$module::*;)*
        }

        /// An algorithm with its settings. In a config, `name` picks which.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
        #[serde(tag = "name", rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Algo {
            $(#[doc = $summary] $(#[$attribute])* $type($module::$type),)*
            /// One that a Rust program supplies.
            #[schemars(skip)]
            Own(OwnAlgorithm),
        }

        /// Serde's own handling of a tag buffers the table, and with it would go the config
        /// reader's lenient counts and its paths in errors. That reader finds `name` itself.
        #[derive(serde::Deserialize)]
        #[serde(remote = "Algo", rename_all = "snake_case")]
        #[allow(dead_code)]
        enum Named {
            $($(#[$attribute])* $type($module::$type),)*
            Own(OwnAlgorithm),
        }

        impl<'de> serde::Deserialize<'de> for Algo {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Named::deserialize(deserializer)
            }
        }

        impl Algo {
            /// Each built-in algorithm's name, and what it is in a line.
            #[doc(hidden)]
            pub const ALL: &[(&str, &str)] = &[$((stringify!($module), $summary)),*];

            /// Each built-in algorithm with its defaults.
            pub(crate) fn defaults() -> Vec<Self> {
                vec![$(Self::$type(Default::default())),*]
            }

            /// The name that selects this algorithm.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$type(_) => stringify!($module),)*
                    Self::Own(_) => "own",
                }
            }

            /// The algorithm's code, which a stored config of a program's own one lacks.
            pub(crate) fn algorithm(&self) -> crate::Result<Algorithm<'_>> {
                match self {
                    $(Self::$type(algorithm) => Ok(Algorithm::$kind(algorithm)),)*
                    Self::Own(own) => own.algorithm(),
                }
            }
        }
    };
}
pub(super) use algorithms;
