"""Templates of the sentences that ask for nothing that a SCONE world can do, for `expand`."""

from typing import NamedTuple


class Phrases(NamedTuple):
    """One world's templates. {x} is something in it, and {say} a whole instruction."""

    do: str  # an imperative
    be: str  # what {x} can do, or have done to it
    lacking: tuple[str, ...]  # actions and things that the world does not have
    several: tuple[str, ...]
    fine: tuple[str, ...] = ()  # can be followed, though they resemble some of the above


NEGATED = (
    "(don't|don't|do not|dont|never|don't ever|do not ever|no, don't|better not) ({do}|{do}|{say})",
    "(please|just|now|but|and|then|whatever you do,|this time) (don't|do not|never) {do}",
    "(you|we) (must not|mustn't|should not|shouldn't|cannot|can't|may not|will not|won't) {do}",
    "(try|be careful|make sure|remember|i told you|i asked you|it is best) not to {do}",
    "(i don't want|i do not want|i never asked|i didn't tell|i forbid) you to {do}",
    "(there is no need|no need|it is wrong|it is not allowed|you are not|i refuse|forget) to {do}",
    "(let's not|not|i would not|i'd rather not|no one should|nobody may|do anything but) {do}",
    "(avoid|stop|skip|no|no more|cancel|without|forget about|quit|keep from|instead of) {doing}",
    "{doing} is (not allowed|forbidden|a bad idea|not needed|wrong)",
    "(don't|do not|never) (touch|change|disturb|move|use|{verb}|do anything (to|with)) {x}",
    "{x} (does not|doesn't|did not|didn't|will not|won't|must not|should not|shouldn't) {be}",
    "{x} (can't|cannot|is not to|is not going to|refuses to|decides not to|fails to) {be}",
    "{x} (never|no longer) {is}",
    "(don't|do not|never) (let|have|make) {x} {be}",
    "(nobody|no one|nothing|none of them|neither) ({is}|moves|changes|happens)",
    "{x} (stays|stays|remains|waits|rests|is left|is kept|(should|must|can|will) "
    "(stay|remain)) {so}",
    "{x} (stays|stands still|does nothing|holds still|is fine|is unchanged|is still there)",
    "(keep|leave|leave|hold) {x} (alone|be|untouched|unchanged|as it is|where (it|he) is|in place)",
    "(keep|leave|spare|ignore|protect|preserve|not|anything but|hands off) {x}",
    "let {x} (stay|remain|be|wait) {so}",
    "(do nothing|wait|stay|stop|stay the same|no change|never mind|change nothing|don't|hold on)",
    "(everyone|everything|everybody) (stays|remains) {so}",
    "(don't|do not|never) (do|undo|repeat) (that|it|anything|step {n}) (|again)",
    "{x} (stays|remains|(should|must|shall|has to|is to|needs to) (stay|remain)) {anyhow}",
    "{x} ((should|must|can|is to) be|is|gets) (left|kept) (alone|{anyhow}|{anyhow})",
    "(keep|leave) {x} {anyhow}",
    "(it would be|it is|that is|it's) (a mistake|an error|unwise|pointless|too late|risky) to {do}",
    "(resist|refrain from|hold off|put off|postpone|abstain from|give up|stay away from) {doing}",
    "(i changed my mind|on second thought|actually|wait|no|sorry|ok), (don't|do not|never) {do}",
    "(no|there is no|there's no) (reason|point|call|cause) (to {do}|in {doing})",
    "(under no|in no|at no|on no|by no) (case|point|time|means|{junk}) (|should you) {do}",
    "(no|make no|there are no) changes (to|for) {x}",
    "(nothing|no change) (happens|is done|should happen|changes) (to|with|for) {x}",
    "{x} (is|should be|must be) (not|never) (touched|moved|changed|removed|{verbing}|{junk}ed)",
    "{say}(, not|, not really|, or rather don't|? no)",
)
UNKNOWN = (
    "(|please|now|then|can you) ({verb}|{verb}|{junk}) {x}",
    "(|now|then) ({verb}|{junk}) {x} (and|with|into|to|at) {x}",
    "{x} ({verbs}|{verbs}|{junk}s) (|||{x}|at {x}|to {x}|loudly|to the (left|right))",
    "(make|let|have) {x} {verb}",
    "{x} is ({verbing}|{adjective})",
    "(turn|make|paint) {x} ({colour}|{adjective}|into a {noun})",
    # Strange words before a command may reverse it, so only the known courtesies pass.
    "({verb}|{junk}) (|the {noun}|the {junk}|your {noun}) to {do}",
    "({verb}|{junk}) (|from|off|on|about) {doing}",
    "(it is|it would be) ({adjective}|a {noun}|{junk}|a {junk}) to {do}",
    "({verb}|{verb}|{junk}) (it|them|him|everything|{x} (up|over|around|down))",
    *["{recoloured}"] * 5,
)
OFF_TOPIC = (
    "({chat}|{chat}|{junk}|{junk} {junk}|{junk} {junk} {junk}|{noun}|"
    "{verb}|{salad}|{salad}|?!|{n}{n})",
    "(|please|can you|could you|i want to|let's|how do i) {verb} {thing} (|||{aside})",
    "(take|put|give me|get|make|add|move|send|bring|turn (on|off|up)|go to|do) {thing} (|{aside})",
    "(remove|delete|swap|pour|mix|drain|empty|throw out|leave|switch|repeat|undo) (my|your|our) "
    "{noun} (|||{aside})",
    "(pour|mix|make|get|tell|show|give|find) (me|us) (a|some) (|{adjective}) {noun}",
    "(what|where|when|who|why|how) (is|was|are|about) {thing} (||{aside})",
    "(what|which|how much|how many) {noun} (is it|is that|do you {verb}|are there|is left)",
    "(do|did|can|will|would) (you|we|they) {verb} (|{thing})",
    "(i|we|you|they) ({verb}|have|need|want|saw|went to|left|moved to|think about) "
    "{thing} (|{aside})",
    "({thing}|it|this|that|he|she|today) (is|was|looks|seems) (|very|so|too|not) {adjective}",
    "(i am|you are|it is|we are) ({adjective}|{verbing}|a {noun}) (|{aside})",
    "(my|the|a|our) {noun} ({verbs}|leaves|moves|appears|goes|arrives) (|{thing}|{aside})",
    "({adjective}|good|happy) {noun}",
    "(what|where|who|why|how (big|old|full|tall)|what colour|what color|which one) is {x}",
    "(is|was) {x} ({adjective}|there|empty|still there|next to {x})",
    "(i (like|love|hate|see|prefer)|look at|tell me about|what about|what happened to) {x}",
    "(why did you|did you|what if (i|we|you)|what happens if (i|you)|how do i|should i) {do}",
)
SEVERAL = ("{do} (twice|twice|two times|(three|four|3|5) times|three times in a row)",)
SLOTS = {
    "so": "(|||put|still|there|the same|in place|where (it|he) is|as (it|he) is|on "
    "the (left|right))",
    "anyhow": "(|exactly|just|right|completely) (as (before|it was|he was|is)|in (its|his) "
    "(place|spot|position)|where (it|he|she) (is|was|stands)|the way (it|he) is|{adjective}|"
    "{junk}|in {noun}|for now|full|unmoved|intact|out of (it|this))",
    "lots": "(all|all the|all of the|both|both of the|{few}|{few} of the|all {many}|each of the|"
    "several|a couple of|a few|the remaining|the rest of the|the other)",
    "many": "(three|four|five|seven|3|4|5|7)",
    "thing": "(the|the|a|my|your|some|this|that) (|||{adjective}|{noun}) {noun}",
    "aside": "((in|on|at|to|for|from|with|about) {thing}|(for|to) me|"
    "now|today|again|at {n}|please)",
    "few": "(two|two|three|four|2|3)",
    "nth": "(first|second|third|fourth|last|middle|1st|2nd|3rd)",
    "n": "(1|2|3|4|5|7|9)",
}
COURTESIES = (
    "(now|next|first|just|so|alright|ok|okay|great|good|thanks|kindly|"
    "simply|quickly|slowly), {say}",
    "(i want you to|i would like you to|i'd like you to|would you|will you|go ahead and|you should"
    "|try to|you can|we need to|could you please|please|now please|carefully|gently) {do}",
    "{say} (now|next|please|for me|thanks|thank you|as well|too|this "
    "time|quickly|slowly|right now)",
    "{do}",
)
PHRASES = {
    "alchemy": Phrases(
        "((drain|empty|mix|stir|dump|throw out|pour out|remove|get rid of) {x}"
        "|(pour|add|empty) {x} (into|to) {x}|(drain|remove) (one unit|two units) from {x})",
        "(be (drained|mixed|emptied|poured (out|into {x})|touched)|get (mixed|drained)|change)",
        (
            "(swap|switch|exchange) {x} (and|with) {x}",
            "(fill|refill) {x} (|up|with (water|{noun}|red|green))",
            "(add|pour|put) (|some) (water|salt|acid|ice|{noun}) (to|into) {x}",
            "(drain|empty|mix|throw out|dump) (the|) ({colour}|{junk}) "
            "(one|beaker|chemical|liquid|)",
            "(pour|add) {x} (into|to) the ({colour}|{junk}) (one|beaker|chemical|)",
            "(get rid of|remove|discard|pour out) (all|all of|) the ({colour}|{junk}) "
            "(one|beaker|chemical)",
            "(unmix|separate|split|divide) {x}",
        ),
        (
            "(drain|empty|mix|stir|dump|throw out) (both|all|all the|all of "
            "the|{few}|the (first|last)"
            " {few}) (|||red|green|yellow|purple|orange) (beakers|beakers|flasks|ones)",
            "(drain|empty|stir|dump|get rid of|clear) (|the contents of) {lots} beakers",
            "(drain|empty|mix|stir|dump) (|the contents of) (every|each|every other) beaker",
            "(drain|empty|dump|mix|throw out|pour out) (everything|them all|all of them|both|them)",
            "(drain|empty|dump|throw out) the {nth} and (|the) {nth} (|beaker|beakers|ones)",
            "(drain|empty|dump|throw out|get rid of) (both|) {x} and {x}",
            "(drain|empty|dump|throw out) (the|both) (red|green) and (|the) (yellow|purple|orange) "
            "(beakers|ones)",
            "(drain|empty|dump|mix) beakers {n} (to|through|{n} and) {n}",
            "(pour|add) {x} and {x} (into|to) {x}",
            "(drain|empty|dump|throw out) (beakers {n} and {n}|everything (but|except) {x})",
            "(drain|remove|take) (one unit|two units) from (each|every|both|all the) beaker(|s)",
            "pour (all the beakers|every beaker|both beakers|the (first|last) {few} "
            "beakers) into {x}",
        ),
    ),
    "scene": Phrases(
        "((move|send) {x} (to the (left|right)|next to {x})|(remove|get rid of) {x}"
        "|swap the hats of {x} and {x}|add a man in (red|blue|green) on the (left|right))",
        "(leave|leave|move|go (away|anywhere)|disappear|come back|(move|walk) (|to "
        "the) (left|right)"
        "|(swap|trade) hats with {x}|give his hat to {x}|take the hat|appear)",
        (
            "{x} (takes off|loses|drops|throws away|eats|puts on) (his|her) (hat|shirt)",
            "{x} (changes|takes off) his shirt",
            "{x} and {x} (swap|trade|exchange) (shirts|shoes|{noun}s)",
            "{x} (sits down|lies down|falls over|turns around|looks at {x}|talks to {x}|dies)",
            "(a|the) ({shape}|{noun}) (appears|enters|leaves|moves) (|on the "
            "(left|right)|next to {x})",
            "a (man|person|woman|guy) (in|wearing|in a) ({colour}|{junk}) (|shirt) "
            "(appears|enters|arrives|shows up) (|on the (|far) (left|right)|(next to|left of) {x})",
            "(a|the) (man|person|guy) (in|in a|in the|with the) ({colour}|{junk}) (|||shirt|hat) "
            "(|leaves|disappears|moves (left|right))",
            "(a|the) {colour} (man|person|guy|shirt|hat) (appears|leaves|moves) (|left|right)",
        ),
        (
            "(everyone|everybody|the whole group) (leaves|disappears|exits|moves (left|right))",
            "(they (both|all)|both|both (men|people|of them)|all (|the) (men|people)|the two men) "
            "(leave|disappear|exit|walk off)",
            "{x} and {x} (|both) (leave|disappear|exit)",
            "{few} (men|people|guys) (|in (red|blue|green)) (appear|enter|leave) (|on the left)",
            "(remove|get rid of|move|send away) (everyone|everybody|{lots} (men|people)|them all)",
            "(all of them|they|{lots} (men|people|guys)|the others|everyone else) (leave|go away|"
            "walk away|go home|disappear|(move|step|walk) (|one step) (|to the) (left|right))",
            "(a pair of|a couple of|a group of|several|some|{few}|{few} more|{few} new) "
            "(men|people|women|guys) (|in (red|blue|green)) "
            "(appear|enter|arrive|show up|come in|join) (|on the (left|right))",
            "(add|bring in) {few} (|more) (men|people) (|in (red|blue|green))",
            "a man in (red|blue|green) and a (man|woman) in (yellow|purple|orange) (appear|enter)",
            "(every|each) (man|person) (leaves|moves (left|right)|gets a hat)",
            "(everyone|everybody|all the people) (swaps|swap|trades) hats",
            "{x} and {x} (|both) (move|step) (|to the) (left|right)",
            "(remove|get rid of) (|both) {x} and {x}",
        ),
    ),
    "tangrams": Phrases(
        "((remove|delete|take away|get rid of) {x}|(swap|switch) {x} (and|with) {x}"
        "|(add|put|bring) it back|(undo|repeat) (that|step {n})|swap the (first|last) two)",
        "(be (removed|deleted|swapped (|with {x})|moved|touched)|move|go|change)",
        (
            "(remove|delete|add|take away|put back) (the|the|a) "
            "({shape}|({colour}|{shape}|{junk}) (one|figure|piece|shape))",
            "(swap|switch) (the {shape}|the {colour} (one|piece)) (and|with) ({x}|the {shape})",
            "(swap|switch) {x} (and|with) (the {shape}|the {colour} (one|piece))",
            "(have|make|let) {x} (swap|switch|trade) (places|spots) with the ({shape}|{noun})",
            "(rotate|turn|mirror) {x} (|around|over|upside down|by 90 degrees)",
            "(shuffle|sort|scramble|rotate) (them|the (figures|pieces|row)|everything)",
        ),
        (
            *[
                "(remove|delete|take away|get rid of|drop|erase|take out) the (first|last|middle|"
                "leftmost|rightmost|final|outer|other) {few} (||figures|pieces|objects|shapes|ones)"
            ]
            * 2,
            "(remove|delete|take away|get rid of) (everything|them all|them|both|both ends|all|"
            "all (|the) (figures|pieces)|every (|other) (piece|figure)|{few} (pieces|figures))",
            "(remove|delete|delete|take away|get rid of|clear) ({lots} (figures|pieces|shapes|"
            "objects|items)|all {many}|{few} of them|the (whole|entire) row|the rest)",
            "(remove|delete|delete|take away|get rid of) (|both) {x} and {x}",
            # To move a figure along the row is to remove it and then insert it.
            "(move|send|shift) the ((first|leftmost) (one|figure|piece) to the (end|back|far right|"
            "last (place|position))|(last|rightmost) (one|figure|piece) to the (front|start|"
            "beginning|far left))",
            "(reverse|invert) (the (|whole) (row|order)|the order of the (figures|pieces))",
            "(swap|switch) (all (|of) (them|the figures)|every pair|the first {few} (with|and) the "
            "last {few}|the (first|last) (three|four))",
            "(remove|delete|take away) the {nth} and (|the) {nth} (|figures|pieces|ones|objects)",
            "(remove|delete) ((|figures|pieces) {n} and {n}|(all|everything) (but|except) {x})",
            "(add|put|bring) (them (|all|both)|both|everything|all the pieces|both pieces) back",
            "(undo|repeat) (everything|the (last|first) {few} steps|steps {n} and {n})",
            "(remove|delete|take out) {x} (plus|as well as|along with|together with|and also) {x}",
            "(|both) {x} and {x} (|both) (|should|must|can|have to|need to) "
            "(go|disappear|vanish|be removed|be deleted|come out)",
        ),
        # People have many names for a figure, and a number after the name tells which they mean.
        (
            "(remove|delete) ({junk}|{noun}) {n}",
            "(swap|switch) {junk} {n} (and|with) {junk} {n}",
        ),
    ),
}
