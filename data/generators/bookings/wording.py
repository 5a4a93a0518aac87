"""What the two speakers say. A "|" parts the wordings of one thing, and "{}" is the value."""

from typing import Any, NamedTuple

NUMBERS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve"),
)


class Wording(NamedTuple):
    noun: str  # the field, as a speaker names it
    question: str
    answer: str  # which makes sense only after the question
    statement: str  # which makes sense anywhere
    offer: str = ""


FIELDS = {
    "restaurant": Wording(
        "restaurant|place",
        "Which restaurant would you like?|Where would you like to eat?|Any place in mind?",
        "{}|{}, please|maybe {}|I was thinking of {}",
        "I'd like to eat at {}|book a table at {}|can you get us into {}|we want to try {}"
        "|the restaurant is {}",
        "How about {}?|{} has a table free. Shall I book it?|I can recommend {}. Would that do?",
    ),
    "area": Wording(
        "area|part of town",
        "Which part of town?|Is there an area that you prefer?|Whereabouts should I look?",
        "the {}|{}|the {}, please|in the {} if you can",
        "somewhere in the {}|it should be in the {} of town|we're staying in the {}"
        "|look in the {} of the city",
        "Shall I look in the {}?|There is more choice in the {}. Is that all right?",
    ),
    "day": Wording(
        "day|date",
        "Which day?|What day is it for?|And the day?",
        "{}|on {}|{}, please|this {}",
        "it's for {}|we'd like to come on {}|{} would suit us|book it for this {}",
        "Would {} suit you?|There is room on {}. Shall I take it?",
    ),
    "time": Wording(
        "time",
        "What time?|When should they expect you?|What time would you like the table?",
        "{}|at {}|around {}|let's say {}",
        "we'll be there at {}|I'd like the table at {}|we want to eat at {}|{} would be ideal",
        "I can do {}. Does that work?|There's a table at {}. Would you like it?|Is {} any good?",
    ),
    "party_size": Wording(
        "number of people|head count",
        "For how many people?|How many of you will there be?|How big is your party?",
        "{}|{}, please|{}, I think|we need {}",
        "there will be {} of us|a table for {}|it's for {} people|we're a party of {}",
    ),
    "high_chairs": Wording(
        "number of high chairs",
        "How many high chairs do you need?|How many high chairs shall I ask for?",
        "{}|{}, please|{}, I think|we need {}",
        "we need {} high chair{s}|please add {} high chair{s}|{} high chair{s} would help",
    ),
    "outdoors": Wording(
        "seating",
        "Would you like to sit outside?|Do you want a table on the terrace?",
        "yes|yes, please|sure|that would be lovely",
        "we'd like to sit outside|a table on the terrace|put us outdoors|we'd rather not be inside",
    ),
    "diets": Wording(
        "dietary needs|diets",
        "Any dietary needs?|Does anyone have a special diet?",
        "{}|yes, {}|{}, please",
        "we need {} food|they must have {} dishes|some of us eat {}|please ask for {} meals",
    ),
    "guest.name": Wording(
        "name",
        "What name is it under?|Who is the booking for?|May I have your name?",
        "{}|it's {}|{}, please|put {}",
        "my name is {}|put it under {}|the booking is in the name of {}|I'm {}",
    ),
    "guest.phone": Wording(
        "phone number|contact number",
        "What's your phone number?|How can they reach you?",
        "{}|it's {}|on {}|try {}",
        "my number is {}|you can reach me on {}|call {} if anything changes",
    ),
}

# Values that are not said by name: their answers, and their statements.
UNNAMED: dict[tuple[str, Any], tuple[str, str]] = {
    ("area", "any"): (
        "I don't mind|anywhere|it doesn't matter",
        "any part of town is fine|I don't care about the area",
    ),
    ("high_chairs", 0): ("none|we don't need any", "we need no high chairs|no high chairs"),
    ("outdoors", False): (
        "no|no, thanks|I'd rather not|inside, please",
        "we'd like to sit inside|put us indoors|not on the terrace|we'd rather not be outside",
    ),
}

GREETING = "|||Hello! How can I help?|Table bookings, good evening."
OPENING = "||Hi,|Hello,|I'd like to make a booking,|I need a restaurant,"
PROMPT = "Anything else?|Got it.|Noted. What else can I do?|All right.|Is there anything to change?"
ACKNOWLEDGEMENT = "|||Thanks.|Certainly.|Very good."
JOIN = ", and |, |; also, "
UNDECIDED = "I'm not sure yet|let me get back to you on that|I'll have to ask the others"
ACCEPT = "yes|yes, please|sure|perfect|that works|sounds good|OK, go ahead"
DECLINE = "no|no, thanks|I'd rather not|that won't work|not that one|hmm, no"
COUNTER = "no, {}|I'd prefer {}|could we have {} instead|no, make it {}"
READ_BACK = "I have {} as the {noun}. Is that right?|So the {noun} is {}?"
CONFIRM = "yes|that's right|correct|yes, exactly"
CORRECT = "no, {}|no, it should be {}|sorry, I meant {}"
CHANGE_OF_MIND = "actually,|on second thoughts,|sorry,|change of plan:|wait,"
REPLACE = "change the {noun} to {}|make it {} instead of {old}|not {old} but {}"
WITHDRAW = "forget the {noun} for now|take the {noun} off the booking|leave the {noun} blank"
ADD_ITEM = "we also need {} food|add {} to the diets|someone needs {} food as well"
REMOVE_ITEM = "we don't need {} food after all|take {} off the list|nobody needs {} any more"
SMALL_TALK = (
    "thanks for your help|lovely weather today|sorry, my dog is barking|are you a real person"
    "|one moment, please|it's my sister's birthday|do they take cards|is there parking nearby"
    "|I've had such a long {day}|my friend {name} told me about you|I have {number} cats"
    "|I once walked past {restaurant} in the rain"
)
