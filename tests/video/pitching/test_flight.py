"""The flight, against a ball that is thrown in three dimensions and filmed by a long lens."""

import cv2
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from mlbcli.video.pitching.arc import Arc, jitter_s
from mlbcli.video.pitching.delivery import Match
from mlbcli.video.pitching.flight import find_flight
from mlbcli.video.pitching.spots import around, find_spots

# In feet: to the right, towards the catcher, and up. The plate's tip is at 60.5.
HAND, CAMERA, MITT, BAT = np.array([2, 6.5, 6]), np.array([-25, -350, 30]), 63.5, 58.5
PITCHER_FT, RELEASE_S, FEET_A_SECOND = 6.25, 0.3, 5280 / 3600


def thrown(mph, lift, reach):
    """Gives the place in the view at a time, and when the ball has come as far as `reach`."""

    def change(_, state):
        velocity = state[3:]
        drag = -0.0015 * np.linalg.norm(velocity) * velocity
        return [*velocity, *(drag + np.array([4, 0, lift - 32.2]))]

    start = [*HAND, -4, mph * FEET_A_SECOND, -2]
    path = solve_ivp(change, (0, 1), start, dense_output=True, events=lambda _, s: s[1] - reach)

    def seen(place):
        across, away, up = place - CAMERA
        return np.array([across, -up]) / away * (HAND - CAMERA)[1] * 200 / PITCHER_FT

    return lambda t: seen(path.sol(t)[:3]) - seen(HAND) + (320, 280), path.t_events[0][0]


def flight_of(
    mph,
    lift,
    fps=60,
    slowed=1,
    tempo=1,
    bat=False,
    shirt=None,
    phase=0,
    shot_fps=6e3,
    seconds=0.8,
    left=0,
):
    place, arrival_s = thrown(mph, lift, BAT if bat else MITT)
    chance, views = np.random.default_rng(0), []
    scene = cv2.GaussianBlur(chance.uniform(0, 160, (440, 640)), (0, 0), 3)
    if shirt:
        cv2.circle(scene, np.rint(place(shirt * arrival_s)).astype(int).tolist(), 22, 240, -1)
    times_s = (np.arange(round(fps * slowed * seconds)) + phase) / fps + RELEASE_S - 0.13 * slowed
    for after_s in ((times_s - RELEASE_S) / slowed * shot_fps).round() / shot_fps:
        view = scene + chance.normal(0, 2, scene.shape)
        if bat and abs(after_s - arrival_s) < 0.012:
            end = np.rint(place(arrival_s)).astype(int)
            cv2.line(view, np.add(end, (6, 2)).tolist(), np.add(end, (90, -20)).tolist(), 200, 5)
        # A real ball shows a little before it is let go, and a little after it has arrived.
        if -0.009 < after_s < arrival_s + 0.009:
            cv2.circle(
                view, np.rint(place(after_s) * 16).astype(int).tolist(), 60, 240, -1, shift=4
            )
        views.append(view.clip(0, 255).astype(np.uint8))
    hand = np.array([320.0 - left, 280])
    spots = find_spots(times_s, [around(hand, 200)] * len(views), (640, 440), views, tempo)
    match = Match(RELEASE_S + 0.01, "R", tempo, 1, 9)
    return find_flight(spots, match, [hand + 15], np.empty((0, 3)), times_s), place


@pytest.mark.parametrize(
    ("mph", "lift", "bat", "phase"),
    [(97, 20, False, 0.1), (76, -8, False, 0.6), (88, 5, True, 0.3)],
)
def test_the_speed_is_the_one_that_it_was_thrown_with(mph, lift, bat, phase):
    flight, place = flight_of(mph, lift, bat=bat, phase=phase)
    assert flight.ending == ("bat" if bat else "mitt")
    # Both ends may be half a frame out, as these frames have no motion blur.
    assert flight.speed_mph == pytest.approx(mph, abs=3)
    assert flight.release_s == pytest.approx(RELEASE_S, abs=0.01)
    true = [place(time_s - RELEASE_S) for time_s in flight.path[:, 0]]
    assert np.abs(flight.path[:, 1:] - true).max() < 1.5


def test_a_white_shirt_on_the_way_changes_nothing_and_one_at_the_end_gives_no_speed():
    assert flight_of(76, -8, fps=30, shirt=0.5)[0].speed_mph == pytest.approx(76, abs=3)
    hidden, _ = flight_of(76, -8, fps=30, shirt=1)
    assert (hidden.flight_s, hidden.speed_mph) == (None, None)


@pytest.mark.parametrize(("mph", "lift", "slowed", "tempo"), [(97, 20, 1.25, 1), (80, -8, 2, 2)])
def test_slow_motion_gets_no_speed_even_if_the_delivery_does_not_show_it(mph, lift, slowed, tempo):
    flight, _ = flight_of(mph, lift, fps=30, slowed=slowed, tempo=tempo)
    assert flight.flight_s == pytest.approx(slowed * 40.5 / mph, abs=0.05)
    assert flight.speed_mph is None


def test_a_flight_that_is_not_all_there_or_is_unevenly_timed_gets_no_speed():
    assert flight_of(90, 10, fps=30, seconds=0.38)[0] is None
    whole, _ = flight_of(90, 10, fps=25)
    assert whole.note is None
    cropped, _ = flight_of(90, 10, fps=25, left=whole.path[-2, 1])
    assert (cropped.flight_s, cropped.note) == (None, "The end of the flight was not seen.")
    assert flight_of(90, 10, fps=25, shot_fps=30)[0].speed_mph is None


def test_jitter_is_what_strays_along_the_path_and_not_across_it():
    times_s, terms = np.arange(12) / 25, np.array([(0.0, 0), (300, 0), (0, 0)])
    errors = np.resize([1, -1], 12)[:, None]
    places = np.column_stack([300 * times_s, np.zeros(12)])
    for misses, wanted_s in ((2.4, 0), 0.008), ((2.4, 2.4), 0):
        arc = Arc(terms, 0, np.arange(12), places + errors * misses)
        assert jitter_s(arc, times_s) == pytest.approx(wanted_s, abs=1e-6)
