//! What native environments draw.

use rollick_env::{Canvas, Colour, Frame, Native, Step, VectorEnv};

fn picture(env: &mut dyn VectorEnv) -> Frame {
    env.render().unwrap().expect("a picture")
}

/// The mean row and column of the pixels of a colour.
fn centre(frame: &Frame, colour: Colour) -> [usize; 2] {
    let found: Vec<_> = (0..frame.pixels.len()).filter(|&at| frame.pixels[at] == colour).collect();
    let places = [|at, width| at / width, |at, width| at % width];
    places.map(|of: fn(usize, usize) -> usize| {
        found.iter().map(|&at| of(at, frame.width)).sum::<usize>() / found.len()
    })
}

#[test]
fn every_native_environment_draws_what_happens() {
    for native in Native::ALL {
        let mut env = native.make(1, None);
        let mut step = Step::new(&*env);
        env.reset(&[1], &mut step.observations).unwrap();
        let first = picture(&mut *env);

        let action = &env.spaces().action;
        let actions = [1.0, 2.0, 0.0].map(|number| vec![number; action.size()]);
        let actions: Vec<_> = actions.into_iter().filter(|own| action.admits(own)).collect();
        let has_changed = actions.iter().flat_map(|action| [action; 3]).any(|action| {
            env.step(action, &mut step).unwrap();
            picture(&mut *env) != first
        });
        assert!(has_changed, "{}", native.id);
    }
}

#[test]
fn an_ending_shows_the_last_moment_and_not_the_next_start() {
    let mut env = Native::find("Catch-v0").unwrap().make(2, None);
    let mut step = Step::new(&*env);
    env.reset(&[1, 2], &mut step.observations).unwrap();

    let mut places = Vec::new();
    for _ in 0..10 {
        env.step(&[0.0, 2.0], &mut step).unwrap();
        let frame = picture(&mut *env);
        places.push((centre(&frame, Canvas::OBJECT)[0], centre(&frame, Canvas::AGENT)[1]));
    }

    assert!(places[..9].is_sorted_by(|a, b| a.0 < b.0), "the ball falls for nine steps");
    assert!(places[1].1 < places[0].1, "the first copy's paddle goes left");
    assert_eq!(places[9], places[0]);
}
