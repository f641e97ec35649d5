"""The suite's devices. The last four are set aside: run them only to report on a finished learner."""

import numpy as np

from benchmarks.device import Device, wrapped

ANY = (-np.inf, np.inf)


class Carriage(Device):
    """Clean: park at 1.5."""

    bounds, gains = (ANY, ANY), (2, 1)

    def begin(self):
        return [self.uniform(-2, 2), self.uniform(0, 0)]

    def advance(self, state, action):
        speed = 0.85 * state[1] + 0.3 * action[0]
        place = state[0] + 0.2 * speed
        return [place, speed], -np.abs(place - 1.5), False

    def control(self, gains, seen, before, sent):
        return gains[0] * (1.5 - seen[0]) - gains[1] * seen[1]


class Glitches(Carriage):
    """Wild, NaN and infinite readings."""

    wild, missing, infinite = 0.01, 0.01, 0.005


class Vehicle(Device):
    """Drive to the origin: a heading in radians, sensor noise, unmeasured speed, and a delay."""

    bounds, gains, actions, delay, horizon = (ANY, ANY, (-np.pi, np.pi)), (1, 3, 2, 0.5), 2, 1, 60

    def begin(self):
        return [self.uniform(-3, 3), self.uniform(-3, 3), self.uniform(-np.pi, np.pi), self.uniform(0, 0)]

    def advance(self, state, action):
        heading, speed = wrapped(state[2] + 0.4 * action[1]), 0.7 * state[3] + 0.3 * action[0]
        x, y = state[0] + 0.3 * speed * np.cos(heading), state[1] + 0.3 * speed * np.sin(heading)
        return [x, y, heading, speed], -np.hypot(x, y), False

    def sense(self, state):
        return [state[0] + self.normal(0.02), state[1] + self.normal(0.02), wrapped(state[2] + self.normal(0.02))]

    def control(self, gains, seen, before, sent):
        ahead = np.array([np.cos(seen[2]), np.sin(seen[2])])
        off = wrapped(np.arctan2(-seen[1], -seen[0]) - seen[2], np.pi)  # it may reverse
        push = -gains[0] * (seen[:2] * ahead).sum(0) - gains[1] * ((seen - before)[:2] * ahead).sum(0)
        return np.array([push, gains[2] * off - gains[3] * sent[0][1]])


class Dish(Device):
    """Point at a goal that is in the observation: degrees, and a dead-band."""

    bounds, gains, horizon = ((0, 360), (-30, 30), (0, 360)), (0.05, 0.05, 0.2), 40

    def begin(self):
        return [self.uniform(0, 360), self.uniform(0, 0), self.uniform(0, 360)]

    def advance(self, state, action):
        rate = 0.7 * state[1] + 8 * (action[0] - np.clip(action[0], -0.2, 0.2))
        heading = (state[0] + rate) % 360
        return [heading, rate, state[2]], -np.abs(wrapped(heading - state[2], 360)) / 90, False

    def control(self, gains, seen, before, sent):
        push = gains[0] * wrapped(seen[2] - seen[0], 360) - gains[1] * seen[1]
        return push + gains[2] * np.sign(push)


class Courier(Device):
    """Speed pays, with a 4% chance of a costly crash at each step above a limit."""

    bounds, gains = ((0, 3),), (1.8, 2, 0.4)

    def begin(self):
        return [self.uniform(0, 1)]

    def advance(self, state, action):
        speed = np.clip(0.9 * state[0] + 0.4 * action[0] + self.normal(0.02), 0, 3)
        crashed = (speed > 2) & (self.uniform(0, 1) < 0.04)
        return [speed], np.where(crashed, -100, speed), crashed

    def control(self, gains, seen, before, sent):
        return gains[1] * (gains[0] - seen[0]) + gains[2]


class Oven(Device):
    """Hold 180 °C for ever: a delay of three steps, an unmeasured element, and a heater that saturates."""

    bounds, gains, delay, has_limit, horizon = ((0, 400),), (0.03, 0.1, 0.4, 0.1), 3, False, 120

    def begin(self):
        return [self.uniform(90, 130), self.uniform(0.4, 0.5)]

    def advance(self, state, action):
        element = 0.7 * state[1] + 0.3 * np.minimum((action[0] + 1) / 2, 0.9)
        heat = state[0] + 0.06 * (20 + 230 * element - state[0]) + self.normal(0.2)
        return [heat, element], -np.abs(heat - 180) / 10, False

    def sense(self, state):
        return [state[0] + self.normal(0.1)]

    def control(self, gains, seen, before, sent):
        return gains[0] * (180 - seen[0]) - gains[1] * (seen - before)[0] + gains[2] - gains[3] * sum(sent[:3])[0]


class House(Device):
    """Warm by day and cool by night: a clock, weather, and two columns that mean nothing."""

    bounds, gains, horizon = (ANY, ANY, (0, 24), ANY, ANY), (0.7, 0.1, 0.3, 1), 72

    def begin(self):
        return [self.uniform(15, 22), self.uniform(0, 10), np.floor(self.uniform(0, 24))]

    @staticmethod
    def wanted(hour):
        return 19 - 2 * np.cos(2 * np.pi * hour / 24)

    def advance(self, state, action):
        room = state[0] + 0.1 * (state[1] - state[0]) + 1.5 * (action[0] + 1)
        outside, hour = state[1] + 0.05 * (5 - state[1]) + self.normal(0.6), (state[2] + 1) % 24
        return [room, outside, hour], -np.abs(room - self.wanted(hour)) - 0.1 * (action[0] + 1), False

    def sense(self, state):
        return [*state, 1013 + self.normal(5), self.uniform(0, 1)]

    def control(self, gains, seen, before, sent):
        return gains[0] * (self.wanted(seen[2] + gains[3]) - seen[0]) - gains[1] * seen[1] + gains[2]


class Hoist(Device):
    """Hold a load at 2 m: members that differ by 30%, process noise, and declared bounds that are false."""

    bounds, gains, spread = ((-1, 1), (-1, 1)), (2, 1, 0.3), 0.3

    def begin(self):
        return [self.uniform(-1, 3), self.uniform(0, 0)]

    def advance(self, state, action):
        speed = 0.8 * state[1] + 0.5 * self.strength * action[0] - 0.15 + self.normal(0.03)
        height = state[0] + 0.2 * speed
        return [height, speed], -((height - 2) ** 2) / (1 + np.abs(height - 2)), False

    def control(self, gains, seen, before, sent):
        return gains[0] * (2 - seen[0]) - gains[1] * seen[1] + gains[2]


class Dock(Device):
    """A reward only within a small spot, of a hundredth of the floor."""

    bounds, gains, actions = ((0, 900), (0, 900)), (0.01,), 2

    def begin(self):
        return [self.uniform(0, 900), self.uniform(0, 900)]

    def advance(self, state, action):
        x, y = np.clip(state + 80 * action, 0, 900)
        return [x, y], 1.0 * (np.hypot(x - 620, y - 240) < 50), False

    def control(self, gains, seen, before, sent):
        return gains[0] * ([[620], [240]] - seen)


class Tank(Device):
    """Hold a level that is in the observation: a delay of two steps, a sticky valve, and missing readings."""

    bounds, gains, delay, missing, horizon = ((0, 10), (0, 10)), (1, 1, 0.2, 0.2, 0.2), 2, 0.02, 60

    def begin(self):
        return [self.uniform(1, 8), self.uniform(2, 7)]

    def advance(self, state, action):
        level = np.clip(state[0] + 0.5 * np.maximum(action[0] + 0.8, 0) - 0.2 * np.sqrt(state[0]), 0, 10)
        return [level, state[1]], -np.abs(level - state[1]), False

    def control(self, gains, seen, before, sent):
        steady = gains[2] * seen[1] - 4 * gains[3]
        return gains[0] * (seen[1] - seen[0]) - gains[1] * (seen - before)[0] + steady - gains[4] * sum(sent[:2])[0]


class Drone(Device):
    """Hover at 1 m: unmeasured speed, sensor and process noise, and a crash on the floor."""

    bounds, gains = (ANY,), (1, 4)

    def begin(self):
        return [self.uniform(1.5, 4), self.uniform(0, 0)]

    def advance(self, state, action):
        speed = 0.9 * state[1] + 0.05 * action[0] + self.normal(0.003)
        height = state[0] + speed
        return [height, speed], np.where(height < 0, -200, -np.abs(height - 1)), height < 0

    def sense(self, state):
        return [state[0] + self.normal(0.005)]

    def control(self, gains, seen, before, sent):
        return gains[0] * (1 - seen[0]) - gains[1] * (seen - before)[0]


class Boat(Device):
    """Head south for ever: degrees with no declared bounds, a delay, waves, and wild readings."""

    bounds, gains, delay, wild, has_limit, horizon = (ANY, ANY), (0.03, 0.1, 0.3), 1, 0.01, False, 60

    def begin(self):
        return [self.uniform(-180, 180), self.uniform(0, 0)]

    def advance(self, state, action):
        rate = 0.8 * state[1] + 4 * action[0] + self.normal(0.4)
        heading = wrapped(state[0] + rate, 360)
        return [heading, rate], np.cos(np.radians(heading - 180)) - 1, False

    def control(self, gains, seen, before, sent):
        return gains[0] * wrapped(180 - seen[0], 360) - gains[1] * seen[1] - gains[2] * sent[0][0]


class Rover(Device):
    """Stop 1 m from a wall: a range finder that is infinite beyond 3 m, a battery's voltage, and unlike motors."""

    bounds, gains, spread = ((0, np.inf), ANY, ANY), (2, 1), 0.3

    def begin(self):
        return [self.uniform(0.5, 4.5), self.uniform(0, 0), self.uniform(11, 13)]

    def advance(self, state, action):
        speed = 0.8 * state[1] + 0.3 * self.strength * action[0]
        gap = np.clip(state[0] - 0.2 * speed, 0, 6)
        return [gap, speed, state[2] - 0.001], -np.abs(gap - 1), False

    def sense(self, state):
        return [np.where(state[0] > 3, np.inf, state[0]), *state[1:]]

    def control(self, gains, seen, before, sent):
        return gains[0] * (np.minimum(seen[0], 3) - 1) - gains[1] * seen[1]


OPEN = Carriage, Glitches, Vehicle, Dish, Courier, Oven, House, Hoist, Dock
ASIDE = Tank, Drone, Boat, Rover
DEVICES = {device.__name__.lower(): device for device in OPEN + ASIDE}
