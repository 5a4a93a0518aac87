"""The values that a booking's fields take. Names are made from parts at random."""

import random
from typing import Any

AREAS = ("centre", "north", "south", "east", "west", "any")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DIETS = ("vegetarian", "vegan", "gluten-free", "dairy-free", "nut-free", "halal", "kosher")


def _words(text: str) -> list[str]:
    return text.split(", ")


_GIVEN_NAMES = _words(
    "Aisha, Álvaro, Amara, Anne-Marie, Arjun, Björn, Carlos, Chloé, Daniel, Dmitri, Elena, Émile, "
    "Fatima, François, Grace, Hana, Henry, Inés, Isaac, Jack, José, Jürgen, Kenji, Kwame, Laura, "
    "Léa, Li, Łucja, Maria, Mary Jane, Mei, Mohammed, Niamh, Noah, Olga, Omar, Priya, Rachel, "
    "Renée, Sam, Seán, Sofia, Søren, Tom, Tomáš, Wei, Yusuf, Zoë"
)
_FAMILY_NAMES = _words(
    "Adeyemi, Åberg, Baker, Brontë, Çelik, Chen, Cohen, da Silva, de la Cruz, Dubois, Dvořák, "
    "Evans, Fernández, García, Green, Haddad, Hall, Ivanova, Jones, Kaplan, Kim, Kowalski, "
    "Lefèvre, Lloyd-Price, MacLeod, Mensah, Müller, Nakamura, Nguyễn, Novák, Núñez, O'Brien, "
    "O'Neill, Okafor, Papadopoulos, Patel, Rossi, Sato, Schröder, Singh, Smith, St John, Taylor, "
    "van der Berg, Walker, Weiß, Yildiz, Young"
)
_NOUNS = _words(
    "Anchor, Apple, Badger, Barn, Bell, Bridge, Crown, Dragon, Elephant, Fig, Fox, Garden, Goose, "
    "Harbour, Heron, Kettle, Lantern, Lemon, Lotus, Mill, Moon, Oak, Olive, Orchid, Oyster, "
    "Pepper, Plough, Saffron, Spoon, Swan, Thistle, Tiger, Vine, Walnut, Wheel, Willow"
)
_FOREIGN_NOUNS = _words(
    "Açaí, Azafrán, Belle Époque, Bohème, Cèdre, Château, Corazón, Crème Brûlée, Dolce Vita, "
    "Étoile, Fjäll, Girasole, Hà Nội, Jalapeño, Kyōto, Limón, Lumière, Mañana, Marée, Niçoise, "
    "Piñata, Provençal, São Jorge, Smörgås, Soleil, Tiramisù, Über, Vesuvio, Zócalo, Zürich"
)
_ADJECTIVES = ("Blue", "Golden", "Hungry", "Little", "Old", "Red", "Royal", "Silver", "Wild")
_RESTAURANTS = (
    *("The {adjective} {noun}", "{adjective} {noun}", "The {noun} and {other}", "{noun} House"),
    *("Café {foreign}", "Casa {foreign}", "{foreign} Bistro", "{foreign}", "Chez {given}"),
    *("{given}'s Kitchen", "Trattoria {family}", "The {noun} at {foreign} Court"),
)
# Of every six words of a list, train has four.
_SHARES = {"train": (0, 1, 2, 3), "dev": (4,), "test": (5,)}


def draw(path: str, split: str, rng: random.Random) -> Any:
    """Returns a value for the field. For a list it is one item."""

    def pick(words: list[str]) -> str:
        return rng.choice([word for n, word in enumerate(words) if n % 6 in _SHARES[split]])

    if path == "restaurant":
        return rng.choice(_RESTAURANTS).format(
            adjective=rng.choice(_ADJECTIVES),
            noun=pick(_NOUNS),
            other=pick(_NOUNS),
            foreign=pick(_FOREIGN_NOUNS),
            given=pick(_GIVEN_NAMES),
            family=pick(_FAMILY_NAMES),
        )
    if path == "guest.name":
        given, family = pick(_GIVEN_NAMES), pick(_FAMILY_NAMES)
        return rng.choice([given, family, *[f"{given} {family}"] * 4])
    if path == "guest.phone":  # in the ranges that are kept for fiction
        british, american = rng.randrange(1000), rng.randrange(100)
        return rng.choice([f"07700 900{british:03}", f"555-01{american:02}"])
    if path == "time":
        hour, minutes = rng.choice([1, 2, 5, 6, 7, 8, 9]), rng.choice(["00", "15", "30", "45"])
        clocks = [f"{hour}:{minutes} pm", f"{hour + 12}:{minutes}", f"{hour}:{minutes}"]
        return rng.choice([*clocks, f"{hour} pm", f"{hour}pm", f"{hour} o'clock"])
    choices: dict[str, Any] = {
        "area": AREAS,
        "day": DAYS,
        "party_size": (*range(2, 13), *range(2, 7)),
        "high_chairs": range(4),
        "outdoors": (True, False),
        "diets": DIETS,
    }
    return rng.choice(choices[path])
