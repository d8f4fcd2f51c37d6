from tests.monitor.plant import Plant, at


def split(plant):
    incidents = plant.incidents()
    return [i for i in incidents if i.recurrence], [i for i in incidents if not i.recurrence]


def test_monday_morning_is_one_slot_across_a_clock_change_and_pages_no_more():
    plant = Plant(days=49, timezone="Europe/Berlin")
    plant.move([4, 5, 6], plant.when(lambda time: time.weekday() == 0 and 6 <= time.hour < 9), quality=-4)
    [pattern], pages = split(plant)
    assert pattern.recurrence.model_dump() == {"weekdays": ("mon",), "from": "06:00", "to": "09:00"}
    assert (pattern.devices, pattern.ended_at) == (("d04", "d05", "d06"), None)
    assert {start.hour for start in pattern.occurrences} == {4, 5}  # UTC, in summer and in winter
    assert pattern.next_occurrence == at(49, 4)
    assert pages
    assert all(page.opened_at < pattern.opened_at for page in pages)


def test_a_daily_dip_across_midnight_is_reported_though_it_was_always_there():
    plant = Plant(days=21)
    plant.move([1, 8], plant.when(lambda time: time.hour in (23, 0)), delay=5)
    [pattern], _ = split(plant)
    assert (len(pattern.recurrence.weekdays), pattern.recurrence.start, pattern.recurrence.end) == (7, "23:00", "01:00")
    assert pattern.devices == ("d01", "d08")
    assert 104 < pattern.symptoms[0].observed < 106
    assert 99.5 < pattern.symptoms[0].expected < 100.5


def test_a_pattern_ends_when_it_stops():
    plant = Plant(days=28)
    plant.move([3], plant.when(lambda time: 13 <= time.hour < 15) & plant.during(at(4), at(16)), delay=6)
    [pattern], _ = split(plant)
    assert pattern.ended_at == at(15, 15)


def test_two_repeats_are_not_a_pattern():
    plant = Plant(days=35)
    for day in (8, 15):
        plant.move([3], plant.during(at(day, 6), at(day, 9)), delay=8)
    patterns, pages = split(plant)
    assert (len(patterns), len(pages)) == (0, 2)


def test_a_weekly_and_a_daily_pattern_in_the_same_hours_stay_two():
    plant = Plant(days=42)
    plant.move([0, 1, 2], plant.when(lambda time: 9 <= time.hour < 13), delay=4)
    plant.move([7, 9], plant.when(lambda time: time.weekday() == 2 and 11 <= time.hour < 13), delay=4)
    patterns, _ = split(plant)
    found = [(pattern.devices, len(pattern.recurrence.weekdays)) for pattern in patterns]
    assert found == [(("d00", "d01", "d02"), 7), (("d07", "d09"), 1)]


def test_a_device_that_takes_up_a_pattern_later_joins_its_entry():
    plant = Plant(days=50)
    daily = plant.when(lambda time: 9 <= time.hour < 12)
    plant.move([0, 1], daily & plant.during(at(3)), delay=5)
    plant.move([7], daily & plant.during(at(20)), delay=5)
    [pattern], _ = split(plant)
    assert pattern.devices == ("d00", "d01", "d07")
