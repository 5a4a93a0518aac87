"""The acting half of the grid policies: it steers by the bearing of the attended objects."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.data.records.tokenizer import STOP
from worldstep.data.worlds.base import END, World
from worldstep.models.compact import manner
from worldstep.models.compact.config import SteeringConfig
from worldstep.models.compact.grid_features import (
    AXES,
    DIRECTIONS,
    egocentric_features,
    facing_axis,
    occupied,
)
from worldstep.models.compact.grid_tokenizer import BUILT_IN, GridTokenizer
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Cache, Policy, on_cpu

# Each L1 penalty, in units of the `sparsity` setting.
_PENALTIES = {
    "word_embedding": 1.0,
    "free_cell_weights": 3.0,
    "history_gates": 100.0,
    "history_encoder": 1.0,
    "head": 0.3,
}
HIGH_RATE = 10.0  # for the word weights that start at zero and must grow large
# What `_logits` reads from the cache.
_STEERS_BY = ("word_embedding", "named", "free_cell_weights", "referent", "occupied")


class Between(keras.constraints.Constraint):
    def __init__(self, least: float, most: float) -> None:
        self._bounds = least, most

    def __call__(self, weights: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(weights, *self._bounds)


class SteeringPolicy(Policy):
    """Walks to the object that a subclass attends to, and acts on it as the command says.

    A subclass creates its own weights, and then calls `add_steering_weights`. Its `start_turn` adds
    what `referring_to` returns to the cache. docs/models.md explains the inductive biases.
    """

    any_size = True
    serving_batch = 4096  # A step is so cheap that the loop's overhead would dominate.
    built_in: tuple[str, ...] = BUILT_IN[:2]  # the words that it understands without training
    reasons = (
        "No object on the grid fits that description.",
        "It is unclear what 'it' means, since the agent is not at any object.",
    )

    def __init__(
        self, config: SteeringConfig, world: World, tokenizer: GridTokenizer, name: str
    ) -> None:
        super().__init__(name=name)
        self.recursive = config.recursive
        self._config, self._world, self._words = config, world, tokenizer.unknown + 1
        # [words, actions]: an action whose name is one word can be copied from the command.
        names = np.array([*tokenizer.words, ""])[:, None] == world.action_names
        self._names = (names & (np.arange(names.shape[1]) != END) & config.copy).astype(np.float32)
        self._actions = len(world.actions)
        self._counts = np.array([*tokenizer.counts, 0])

    def add_steering_weights(self) -> None:
        config = self._config
        l1 = {name: keras.regularizers.L1(config.sparsity * by) for name, by in _PENALTIES.items()}

        # Zero initialisation and L1 give a word no effect that the data does not require.
        self.word_embedding = self.add_weight(
            (self._words, config.width),
            "zeros",
            regularizer=l1["word_embedding"],
            name="word_embedding",
        )
        # A negative weight would let an adverb veto the directions that it was not seen with.
        self.free_cell_weights = self.add_weight(
            (self._words, DIRECTIONS),
            "zeros",
            regularizer=l1["free_cell_weights"],
            constraint=Between(0, 1),
            name="free_cell_weights",
        )
        if config.wrap:
            self._kinds = manner.action_kinds(self._world)
            self.manner = manner.Manner(self._counts, self._kinds, config.window, config.sparsity)
        else:
            self.history_gates = self.add_weight(
                (self._actions + 1,),
                "ones",
                trainable=config.forget,
                regularizer=l1["history_gates"],
                constraint=Between(0, 1),
                name="history_gates",
            )
            self.history_encoder = layers.Dense(
                config.width, kernel_regularizer=l1["history_encoder"], name="history_encoder"
            )
        self.context_hidden = layers.Dense(config.width, "relu", name="context_hidden")
        self.bearing_hidden = layers.Dense(config.width, "relu", name="bearing_hidden")
        # One output for each action, and one for whichever action the command names.
        self.context_head = layers.Dense(
            self._actions + 1, kernel_regularizer=l1["head"], name="context_head"
        )
        self.bearing_head = layers.Dense(
            self._actions + 1, kernel_regularizer=l1["head"], name="bearing_head"
        )
        if config.one_axis:
            self.axis_hidden = layers.Dense(config.width, "relu", name="axis_hidden")
            self.axis = layers.Dense(AXES, name="axis")

    def word_weights(self) -> list[keras.Variable]:
        inserting = [self.manner.insertions] if self._config.wrap else []
        return [self.free_cell_weights, self.word_embedding, *inserting]

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        return {"free_cell_weights": HIGH_RATE, "insertions": manner.RATE}.get(variable.name, 1.0)

    def bag_of_words(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns each word's count, [batch, words]."""
        return tf.reduce_sum(tf.one_hot(tf.where(tokens > STOP, tokens, -1), self._words), axis=1)

    def encode_manner(self, tokens: tf.Tensor, bag: tf.Tensor) -> Cache:
        """Returns the cache entries that say how to act. The weights are linear in the bag."""
        size = tf.shape(bag)[0]
        cache = {
            "says_it": tf.reduce_any(tokens == self._words + BUILT_IN.index("it"), axis=1),
            "word_embedding": bag @ self.word_embedding,
            "named": bag @ self._names > 0,  # bool[batch, actions]
            "free_cell_weights": bag @ self.free_cell_weights,  # [batch, directions]
        }
        if not self._config.wrap:
            return cache | {"recent": tf.fill([size, self._config.window], NO_ACTION)}
        cache |= {"insertions": bag @ self.manner.insertions, "came_by": tf.zeros([size, AXES])}
        return cache | dict.fromkeys(manner.Place._fields, tf.zeros([size], tf.int32))

    def referring_to(self, referent: tf.Tensor, fits: tf.Tensor, state: tf.Tensor) -> Cache:
        """Returns the cache entries that say what to act on.

        Args:
            referent: A distribution over the cells of the turn's first state, [batch, slots].
            fits: The probability, [batch], that this is the object described.
            state: That state.
        """
        return {"referent": referent, "fits": fits, "occupied": occupied(self._world, state)}

    def attention(self, cache: Cache, state: tf.Tensor) -> tf.Tensor:
        """The attention on a cell that has been emptied passes to the one that has been filled."""
        before, now = cache["occupied"], occupied(self._world, state)
        moved = tf.where(before & ~now, cache["referent"], 0.0)
        arrived = tf.where(now & ~before, tf.reduce_sum(moved, axis=1, keepdims=True), 0.0)
        return cache["referent"] - moved + arrived

    def refusal(self, cache: Cache, state: tf.Tensor, rejected: tf.Tensor) -> tf.Tensor:
        """Every command ends at its object, so "it" is whatever lies in the agent's cell."""
        at_object = tf.reduce_any(occupied(self._world, state) & (state[:, :, -2] > 0), axis=1)
        return tf.where(cache["says_it"] & ~at_object, 2, tf.cast(cache["fits"] < 0.5, tf.int32))

    def encode_state(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        return state

    def step(
        self, cache: Cache, observation: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Cache]:
        """A turn's first step also has the logit of "no such object", which lowers confidence."""
        if self._config.wrap:
            logits, changed = self._wrapped_step(cache, observation, previous)
        else:
            changed = {"recent": tf.concat([previous[:, None], cache["recent"][:, :-1]], axis=1)}
            logits = self._logits(cache | changed, observation)
        # The floor keeps the actions' order, so that they are the same however badly it fits.
        fits = tf.maximum(tf.where(previous == NO_ACTION, cache["fits"], 1.0), 1e-6)[:, None]
        absent = tf.maximum(tf.math.log1p(-fits), IMPOSSIBLE)
        return tf.concat([logits + tf.math.log(fits), absent], axis=1), changed

    def teacher_forced_logits(
        self,
        cache: Cache,
        states: tf.Tensor,
        previous: tf.Tensor,
        lengths: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        """Runs all steps as one batch, since only the known actions carry between steps."""
        seen = states if self.recursive else tf.broadcast_to(states[:, :1], tf.shape(states))
        if not self._config.wrap:
            steps, window = tf.shape(previous)[1], self._config.window
            padded = tf.pad(previous, [[0, 0], [window - 1, 0]], constant_values=NO_ACTION)
            recent = [padded[:, lag : lag + steps] for lag in reversed(range(window))]
            wanted = tf.range(steps) < lengths[:, None]
            return self._logits_along(cache, seen, {"recent": tf.stack(recent, axis=2)}, wanted)

        actions = tf.pad(previous[:, 1:], [[0, 0], [0, 1]], constant_values=END)
        kinds, plain = tf.gather(self._kinds, actions), manner.plain_steps(states, actions, lengths)
        advanced = manner.latest_before(plain & (kinds == manner.ADVANCE))
        axes = tf.pad(facing_axis(seen), [[0, 0], [1, 0], [0, 0]])
        came_by = tf.gather(axes, advanced + 1, batch_dims=1)
        moves = self._logits_along(cache, seen, {"came_by": came_by}, plain)
        chances = self.manner.log_probabilities(
            cache["insertions"], manner.places_along(plain, kinds), training
        )
        # The last column takes the probability of the choice that the path did not make.
        going_on, inserting = tf.split(chances, [1, -1], axis=2)
        any_insertion = tf.reduce_logsumexp(inserting, axis=2, keepdims=True)
        return tf.where(
            plain[:, :, None],
            tf.concat([moves + going_on, any_insertion], axis=2),
            tf.concat([tf.zeros_like(going_on) + IMPOSSIBLE, inserting, going_on], axis=2),
        )

    def _wrapped_step(
        self, cache: Cache, state: tf.Tensor, previous: tf.Tensor
    ) -> tuple[tf.Tensor, Cache]:
        """Inserts an action if that is likeliest, and otherwise scores the plain path's moves."""
        on_path = cache["inserted"] == 0
        kind = tf.gather(self._kinds, tf.maximum(previous, END))
        advanced = on_path & (kind == manner.ADVANCE)
        came_by = {"came_by": tf.where(advanced[:, None], facing_axis(state), cache["came_by"])}
        moves = self._logits(cache | came_by, state)
        place = manner.Place(
            tf.where(on_path, kind, cache["last"]),
            tf.where(on_path, tf.gather(self._kinds, tf.argmax(moves, axis=1)), cache["pending"]),
            cache["inserted"],
        )
        one_step = manner.Place(*(values[:, None] for values in place))
        chances = self.manner.log_probabilities(cache["insertions"], one_step, False)[:, 0]
        goes_on = tf.argmax(chances, axis=1) == END
        place = place._replace(inserted=tf.where(goes_on, 0, place.inserted + 1))
        return tf.where(goes_on[:, None], moves, chances), place._asdict() | came_by

    def _logits_along(
        self, cache: Cache, states: tf.Tensor, memory: Cache, wanted: tf.Tensor
    ) -> tf.Tensor:
        """Scores the `wanted` steps, bool[batch, steps]. `memory` has entries for each step."""
        size, steps = keras.ops.shape(wanted)
        at = tf.stack([tf.range(size * steps) // steps, tf.range(size * steps) % steps], axis=1)
        if on_cpu():
            at = tf.cast(tf.where(wanted), tf.int32)
        command = {name: tf.gather(cache[name], at[:, 0]) for name in _STEERS_BY}
        command |= {name: tf.gather_nd(values, at) for name, values in memory.items()}
        logits = self._logits(command, tf.gather_nd(states, at))
        return tf.scatter_nd(at, logits, [size, steps, self._actions])

    def _logits(self, command: Cache, state: tf.Tensor) -> tf.Tensor:
        seen = egocentric_features(self._world, state, self.attention(command, state))
        clear = tf.reduce_sum(seen.free * command["free_cell_weights"], axis=1, keepdims=True)
        context = command["word_embedding"]
        if self._config.wrap:
            # It remembers only the axis of its last advance, so the first heading cannot matter.
            axis_cues = [command["came_by"]]
        else:
            axis_cues = [*seen.aligned, facing_axis(state)]
            context += self.history_encoder(
                self._recent_actions(command["recent"], command["named"])
            )
        context_logits = self.context_head(self.context_hidden(tf.nn.relu(context)))

        def act(*bearing: tf.Tensor) -> tf.Tensor:
            # The observation and the action history interact only through a sum of logits.
            mixed = [] if self._config.additive else [context]
            hidden = self.bearing_hidden(tf.concat([*bearing, clear, *mixed], axis=1))
            own, copied = tf.split(
                context_logits + self.bearing_head(hidden), [self._actions, 1], axis=1
            )
            return tf.nn.log_softmax(tf.where(command["named"], copied, own))

        if not self._config.one_axis:
            return act(seen.bearing, *seen.aligned, seen.axes[0][:, :1])

        # The axis is chosen without the bearing, and the action without the axis. No part sees
        # both of the target's directions, so none can come to rely on how they pair up.
        choice = self.axis(self.axis_hidden(tf.concat([context, *axis_cues], 1)))
        if self._config.wrap:  # It prefers an axis along which it still has a way to go.
            choice += tf.math.log(tf.maximum(1 - tf.concat(seen.aligned, 1), 0.0) + 1e-5)
        weights = tf.split(tf.nn.log_softmax(choice), AXES, axis=1)
        per_axis = zip(weights, seen.axes, seen.aligned, strict=True)
        each = [
            weight + act(seen.bearing * directions, aligned)
            for weight, directions, aligned in per_axis
        ]
        return tf.reduce_logsumexp(tf.stack(each), axis=0)

    def _recent_actions(self, recent: tf.Tensor, named: tf.Tensor) -> tf.Tensor:
        """Returns the recent actions, one-hot and gated, as [batch, window * (actions + 1)].

        An action that the command names is recorded only as "the named action".
        """
        copied = tf.gather(tf.pad(named, [[0, 0], [1, 0]]), recent + 1, batch_dims=1)
        recent = tf.where(copied, self._actions, recent)
        gates = tf.gather(tf.pad(self.history_gates, [[1, 0]]), tf.transpose(recent) + 1)
        visibility = [tf.ones_like(gates[0])]
        for gate in tf.unstack(gates)[:-1]:  # cumprod has no gradient at 0
            visibility.append(visibility[-1] * gate)
        done = tf.one_hot(recent, self._actions + 1) * tf.stack(visibility, axis=1)[:, :, None]
        return tf.reshape(done, [-1, done.shape[1] * done.shape[2]])
