//! The English words and phrases by which `grammar` tells orders from chat, questions and remarks.

pub const CHAT: &str = "hi hey hello yo ok okay alright so well um oh please pls plz kindly just now also and then but \
    first next finally afterwards actually quickly devhelp sorry thanks maybe yeah yes cool great";
/// These lead up to an order. Longer ones come first.
pub const POLITE_OPENERS: &[&str] = &[
    "would you mind",
    "do you mind",
    "i would like you to",
    "i would like to",
    "id like you to",
    "id like to",
    "i want you to",
    "i need you to",
    "i just want to",
    "i just need to",
    "i want to",
    "i need to",
    "i have to",
    "we need to",
    "we want to",
    "i wanna",
    "i want",
    "i need",
    "we need",
    "id like",
    "can you",
    "can u",
    "could you",
    "could u",
    "would you",
    "will you",
    "can we",
    "could we",
    "need to",
    "want to",
    "help me",
    "let me",
    "lets",
    "mind",
    "go ahead",
    "time to",
];
/// What follows one of these is something to check, though it reads like a remark or a condition.
pub const CHECK_OPENERS: &[&str] = &[
    "make sure",
    "ensure",
    "check if",
    "check whether",
    "check that",
    "see if",
    "see whether",
    "verify that",
    "verify",
    "confirm that",
    "confirm",
];
pub const CHECK_FILLER: &str = "if whether that is are was were has have isnt correct correctly fine good";
/// After an order, these only ask for its output.
pub const REPORT_OPENERS: &[&str] = &[
    "tell me",
    "let me know",
    "lmk",
    "see what",
    "see how",
    "see if they",
    "show me what",
    "show me the result",
    "show me the results",
    "show me the output",
    "report back",
    "make sure they",
];
/// Steps already stop at the first failure, so a condition such as "if that is ok" adds nothing.
pub const SUCCESS_SUBJECTS: &str = "that thats it its they theyre those all everything is are was goes looks";
pub const SUCCESS_WORDS: &str =
    "passes pass passed works worked succeeds succeeded ok okay fine good green clean well done finishes";
/// These start a reason, which runs to the end of its phrase.
pub const REASON_OPENERS: &[&str] = &[
    "because",
    "since",
    "cause",
    "so i",
    "so we",
    "so that",
    "so it",
    "before i",
    "before we",
    "before pushing",
    "before committing",
    "before merging",
    "after my",
    "to see",
    "to make sure",
    "to check that",
    "to check if",
];
/// An order may follow these with no comma.
pub const GREETINGS: &[&str] = &[
    "good morning",
    "good afternoon",
    "new here",
    "fresh clone",
    "fresh checkout",
    "first day here",
];
/// These start a remark on the user's situation.
pub const GREETING_OPENERS: &[&str] = &["about to", "new to", "day here", "day on", "day at"];

/// A few words that start and end with these only set the scene, as "brand new laptop" does.
pub const SCENE_OPENERS: &str = "new brand fresh freshly clean quick small one on a total good happy long morning";
pub const SCENE_WORDS: &str =
    "laptop machine mac computer cloned clone checkout hire joiner newbie question favor favour morning day thing";
pub const MAX_SCENE_WORDS: usize = 4;

/// These make a question at the start of a part. Later they can belong to an order.
pub const QUESTION_OPENERS: &str = "any do does did is are am was were has have can could may might must shall should \
    will would help";
/// These make a question or a condition wherever they stand.
pub const QUESTION_WORDS: &str = "how hows what whats where wheres which when who whos why whether if unless until wonder \
    wondering tell explain describe should";
/// With one of these, "after …" names an event to wait for.
pub const EVENT_VERBS: &str = "is are has have was finishes finish completes complete ends end lands land passes pass \
    succeeds runs merges approves says";
/// A question with one of these asks whether something may be done.
pub const LEAVE_WORDS: &str = "safe ok okay fine allowed wise risky dangerous ready sure";
pub const LATER_WORDS: &str = "later tomorrow tonight eventually someday";
pub const SUBJECTS: &str = "i im ive we weve were it its this that thats there theres they someone somebody my our";
pub const REMARK_VERBS: &str = "is are was were am has have been isnt arent wasnt doesnt didnt wont cant cannot keeps \
    seems says looks fails takes might";
pub const NEGATIONS: &str = "dont not never no without except excluding skip skipping avoid forget";
pub const NEGATING_PHRASES: &[&str] = &[
    "do not",
    "no need to",
    "instead of",
    "rather than",
    "other than",
    "apart from",
];
pub const CONNECTIVES: &str = "and then plus & && + but";
/// All that may stand beside the words of an order that cannot be taken back. Any other word could qualify it.
pub const PLAIN_WORDS: &str = "the a an my our this it to for me us of on in with from as at and then & && please pls \
    plz kindly thanks thank hi hey hello ok okay now just again can could would you i id want need like lets go ahead \
    do execute using";
