"""Everyday English that names nothing in the SCONE worlds. The lists are model-written."""


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


COLOURS = _words("""
    black white pink grey gray blue brown silver cyan magenta beige navy tan lime olive indigo
    turquoise cream ivory khaki peach rose mint bronze copper coral aqua plum rust striped spotted
    teal mauve amber ochre lavender ginger charcoal fuchsia jade maroon burgundy azure sapphire
    emerald ruby salmon taupe sepia cobalt cerulean chartreuse periwinkle mustard neon rainbow
    transparent checked plaid red green yellow orange purple
""")
SHAPES = _words("""
    triangle square circle star diamond hexagon heart arrow cross rectangle oval ring cube cone
    ball moon boat house bird cat dog fish rabbit tree horse candle swan pentagon octagon
    crescent trapezoid rhombus parallelogram spiral kite duck pyramid sphere cylinder
""")
NEGATORS = _words("""
    not never no nobody nothing none neither nor don dont doesn doesnt didn didnt won wont shouldn
    mustn cannot isn aren avoid stop skip cancel forget
""")
COURTESIES = _words("""
    i d you we want would will like should can could need try ahead please kindly thanks thank me
    alright ok okay great good simply quickly slowly carefully gently time
""")
VERBS = _words("""
    admire bake bend bite boil break burn buy call carry catch check chew chop clap clean climb
    clone colour cook cool copy count cover crack crush cry cut dance describe dig dilute double
    draw drink duplicate eat enlarge examine explode feed fight fill find fix fly fold freeze fry
    glue greet grow hate heat help hide hit hug ignite inspect invert juggle jump kick kill kiss
    knock label laugh lick lift light like lock love marry measure melt mirror name open paint pat
    photograph pinch point poke polish praise print punch read refill rename rinse rotate rub
    save scan scare scream seal sell shoot shout show shrink sing sip sit sleep slap smash smell
    smile sneeze sniff sort spin split squeeze stack stare stretch study taste teach tickle touch
    train twist warm wash watch wave weigh whistle wipe wrap write yawn
    bless bounce bow chill crouch decorate dissolve distil dye evaporate filter flatten frown glow
    highlight kneel mark nod prod recolour resize roll scale shatter spray steal sweeten
    tilt toast topple vaporise wink zoom
""")
NOUNS = _words("""
    account address airport alarm answer apple baby bag bank bath battery beach bed beer bike bill
    book bottle box bread brother bus cake calendar camera car card chair cheese child city class
    clock coat coffee computer country day dinner doctor door dress email engine exam family farm
    father file film floor flower folder food football friend game garden gift guitar hair holiday
    home homework hotel idea island job juice key kitchen lamp laptop letter library life list
    lunch market meeting menu message milk money month morning mountain movie name news night
    office oven paper park party password pasta pen phone photo piano plan plane plant poem price
    problem question radio rain recipe report restaurant rice river road room salad school shoe
    shop sister sky snow soup stain station story street sugar summer sun table taxi tea team
    television ticket time town toy traffic trash trip video wall water week window wine winter
    word work world year london france tokyo monday friday tomorrow yesterday tonight
""")
ADJECTIVES = _words("""
    angry awful bad beautiful best boring bright broken busy cheap clever cold dark early easy
    expensive famous fast fine free fresh funny great happy hard heavy hot hungry important late
    lazy long loud lovely nice old quiet ready rich sad safe sick slow soft strange strong sweet
    tall tired true ugly wet wrong young
""")
CHAT = (
    *("hi", "hey there", "bye", "goodbye", "see you later", "thank you", "cheers", "sorry", "yes"),
    *("ok", "okay", "sure", "maybe", "wow", "oops", "hmm", "lol", "help", "help me", "please"),
    *("well done", "good job", "good night", "how are you", "what", "what now", "i am back"),
    *("that is wrong", "that was good", "i do not understand", "are you there", "who made you"),
    *("what can you do", "hola amigo", "guten tag", "merci beaucoup", "wie geht es dir", "ciao"),
    *("donde esta el bano", "je ne sais pas", "one two three", "two plus two", "all right"),
)
