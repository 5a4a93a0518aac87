import { Conversation } from "./conversation.js";
import { call } from "./server.js";

const outcome = (turn) => JSON.stringify([turn.state, turn.actions ?? []]);

// A turn asks {said, below} and, if it was corrected, {fix: {actions} or {after}}.
export class WorldConversation extends Conversation {
  get followed() {
    return this.turns.filter((turn) => !turn.refused);
  }

  // The turn, or the start, that the turn at `index` began from.
  before(index) {
    return this.upTo(index).followed.at(-1) ?? this.start;
  }

  answer(asked) {
    const path = `playground/${encodeURIComponent(this.model)}`, { followed } = this;
    if (asked.fix) return call(`${path}/correct`, { state: this.before(Infinity).state, ...asked.fix });
    const since = followed.findLastIndex((turn) => turn.asked.fix) + 1;
    return call(`${path}/follow`, {
      states: [this.start, ...followed].slice(since).map((turn) => turn.state),
      instructions: [...followed.slice(since).map((turn) => turn.asked.said), asked.said],
      min_confidence: asked.below,
    });
  }

  // Changes what one turn asked, and plays the later ones again. A fix holds only for its own state.
  async replace(index, asked) {
    let played = await this.upTo(index).play(asked);
    for (let at = index + 1; at < this.turns.length; at++) {
      const fits = played.before(at).state === this.before(at).state;
      played = await played.play({ ...this.turns[at].asked, ...!fits && { fix: undefined } });
    }
    return played;
  }

  // A fix that says what the model itself does is no correction, so it is not kept.
  async correct(index, fix) {
    const turn = this.turns[index], earlier = this.upTo(index), asked = { ...turn.asked, fix: undefined };
    const own = turn.asked.fix ? await earlier.answer(asked) : turn;
    if (fix.after?.trim() === turn.state) return this;
    const agrees = fix.after?.trim() === own.state || outcome(await earlier.answer({ fix })) === outcome(own);
    if (!agrees) return this.replace(index, { ...asked, fix });
    return turn.asked.fix ? this.replace(index, asked) : this;
  }

  get frames() {
    return [this.start, ...this.turns].flatMap((turn, at) => turn.frames.map((frame) => ({ ...frame, turn: at - 1 })));
  }

  toEpisode() {
    const { followed } = this;
    return this.episode({
      instructions: followed.map((turn) => turn.asked.said),
      states: followed.map((turn) => turn.state),
      ...this.start.has_actions && { actions: followed.map((turn) => turn.actions) },
    });
  }
}
