//! Demonstrations as people save them.

use rollick::NativeEnvironments;

use super::Dataset;
use crate::{bits, refusal, trained};

const CLEAN: &str =
    "episode,obs_0,obs_1,action,reward\n0,-0.5,0.01,2,-1\n0,-0.25,0.02,0,-1\n1,0.125,-0.03,1,-1\n";

fn cloned(text: &str) -> Vec<u32> {
    let data = Dataset::of_text(text);
    bits(&mut trained(&format!("env={{id='MountainCar-v0', frame_stack=2}}; steps=30; {}", data.1)))
}

#[test]
fn every_usual_way_to_save_a_table_gives_the_same_policy() {
    let semicolons = CLEAN.replace(',', ";");
    let variants = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("# {CLEAN}"),
        CLEAN.replace('\n', "\n\n,,,,\n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.to_uppercase(),
        CLEAN.replace("obs_", "Observation ").replace(",2,", ",2.0,").replace("0.01", "1E-2"),
        CLEAN.replace("obs_1", "obs[2]").replace("obs_0", "obs[1]").replace('-', "−"),
        CLEAN.replace("\n0,", "\n\"run, first\",").replace("\n1,", "\n\"run, second\","),
        format!("Expert actions, observed in 2026\n\n{CLEAN}"),
        format!("\u{feff}sep=;\n{}", semicolons.replace('.', ",")),
        semicolons,
        ",action,obs1,obs0,done\n0,2,0.01,-0.5,FALSE\n1,0,0.02,-0.25,True\n2,1,-0.03,0.125,false"
            .to_owned(),
    ];
    let clean = cloned(CLEAN);
    variants.iter().for_each(|text| assert!(cloned(text) == clean, "{text:?}"));
    assert!(cloned(&CLEAN.replace("\n1,", "\n0,")) != clean);
}

#[test]
fn a_fault_is_reported_with_its_line() {
    let spaced = CLEAN.replace('\n', "\r\n\r\n");
    let cases = [
        (CLEAN.replace("0.02", "NaN"), "line 3 has observations[1] = NaN"),
        (spaced.replace("0.02", "1e99"), "line 5 has observations[1] = inf"),
        (CLEAN.replace(",1,-1", ",3,-1"), "line 4 has actions[0] = 3, which is outside"),
        (CLEAN.replace(",1,-1", ",0.5,-1"), "line 4 has actions[0] = 0.5"),
        (CLEAN.replace(",1,-1", ""), "line 4 has nothing under \"action\""),
        (CLEAN.replace(",2,", ",left,"), "line 2 has \"left\" under \"action\""),
        (CLEAN.replace('.', ","), "line 2 has 7 cells"),
        (CLEAN.replace("obs_1", "obs_2"), "not numbered one after another"),
        (CLEAN.replace("obs_1", "OBS 0"), "twice"),
        (CLEAN.replace("obs_1", "speed"), "does not fit"),
        (CLEAN.replace("action", "move"), "no header"),
        ("obs_0,obs_1,action\n".to_owned(), "no rows"),
        (String::new(), "no header"),
    ];
    let cases = cases.map(|(text, cause)| (text.into_bytes(), cause));
    for (text, cause) in
        cases.into_iter().chain([(vec![0xff, 0xfe, b'o', 0], "save it as CSV UTF-8")])
    {
        let data = Dataset::of_text(text);
        let error = refusal(&mut NativeEnvironments, &format!("env.id=MountainCar-v0; {}", data.1));
        assert!(error.contains("demonstrations.CSV") && error.contains(cause), "{error}");
    }
}
