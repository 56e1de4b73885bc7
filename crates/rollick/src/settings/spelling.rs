//! Help for a misspelt name.

/// The end of an error message: the nearest of the `known` names if one is close, else them all.
pub fn suggestion(given: &str, known: &[&str]) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));

    match nearest {
        Some(name) if likeness(name) > 0.8 => format!("did you mean {name:?}?"),
        _ => format!("expected one of: {}", known.join(", ")),
    }
}
