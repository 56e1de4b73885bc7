//! Defines an algorithm's table of settings.

/// Given the keys that a loop's algorithms have in common, it defines their struct. Given one
/// algorithm's keys too, it defines a table of both, with the defaults that the algorithm picks.
///
/// The keys are repeated in each table because Serde's `flatten` loses the errors for unknown keys.
macro_rules! table {
    ($common:ident { $($(#[$doc:meta])* $key:ident: $type:ty = $default:expr,)* }) => {
        /// The settings that the training loop reads.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $common {
            $($(#[$doc])* pub $key: $type,)*
        }

        impl Default for $common {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
    (
        $common:ident { $($(#[$doc:meta])* $key:ident: $type:ty = $default:expr,)* }
        $(#[$table_doc:meta])*
        pub struct $name:ident {
            $($(#[$own_doc:meta])* $own:ident: $own_type:ty = $own_default:expr,)*
        }
        common { $($picked:ident: $value:expr,)* }
    ) => {
        $(#[$table_doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$own_doc])* pub $own: $own_type,)*
            $($(#[$doc])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                let $common { $($key),* } = $common { $($picked: $value,)* ..Default::default() };
                Self { $($own: $own_default,)* $($key,)* }
            }
        }

        impl $name {
            fn common(&self) -> $common {
                $common { $($key: Clone::clone(&self.$key),)* }
            }
        }
    };
}
pub(super) use table;
