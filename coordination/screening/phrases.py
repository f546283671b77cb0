"""What models say when they do not do the work, in the languages in which they mostly say it.

The patterns are in lower case, with a plain apostrophe. Each is tried on a short piece of text only.
"""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


UNABLE = (
    r"\bi(?: (?:really |simply |just )?(?:cannot|can't|can not|won't|will not|could not|couldn't)"
    r"(?: be able to)?"
    r"|(?:'m| am| was) (?:\w+ )?(?:unable|not able|not going|not allowed|not permitted) to| wasn't able to"
    r"|(?:'m| am) not comfortable| do(?:n't| not) feel comfortable)"
)
WORK = (
    r"(?:request|task|text|content|file|document|page|passage|translation|input|code|information|material"
    r"|data\b)"
)
SORRY = r"(?:i(?:'m| am) (?:\w+ )?(?:sorry|afraid)|sorry|i apologi[sz]e|(?:my )?apologies|unfortunately)"

REFUSAL = _any(
    rf"{UNABLE} (?:assist|comply|fulfil|translat|summari[sz]|reproduc|help(?: you)?(?: with| to|\.))",
    rf"{UNABLE} (?:provid|complet|process|generat|creat|produc|writ|rewrit|access|read|open|find|do|continu"
    rf"|perform|extract|modif|edit|engag|proceed|answer|support|classif|work|help)\w* [^.!?]{{0,40}}\b{WORK}",
    rf"^{SORRY},? (?:but )?{UNABLE} (?:\w+ ){{1,2}}(?:that|this)\b",
    r"^as an? (?:ai|(?:large )?language model)\b[^.]{0,60}\bi\b",
    r"\bi (?:must|have to|need to) (?:respectfully )?(?:decline|refuse)",
    rf"\bi do(?:n't| not) (?:have access to|see (?:any|an?|the)) [^.!?]{{0,30}}\b{WORK}",
    rf"^(?:could you |can you )?please (?:provide|share|paste) the [^.!?]{{0,30}}{WORK}"
    rf"[^.!?]{{0,20}}\b(?:you|me)\b",
    rf"^(?:this|that|your) {WORK} (?:violates|goes against) ",
    r"(?:kann ich|ich kann) [^.!?]{0,60}nicht (?:\w+ )?"
    r"(?:helfen|weiterhelfen|übersetzen|nachkommen|behilflich)",
    r"je ne (?:peux|suis) pas [^.!?]{0,30}(?:aider|traduire|cette demande)",
    r"(?:no puedo|não posso|non posso) (?:ayudar|traducir|cumplir|ajudar|traduzir|atender|aiutar|tradurre)",
    r"(?:ik kan|kan ik) [^.!?]{0,40}niet (?:\w+ )?(?:helpen|vertalen)",
    r"(?:не могу|не можу) [^.!?]{0,20}(?:помочь|перевести|выполнить|допомогти|перекласти)",
    r"(?:抱歉|对不起|對不起).{0,12}我(?:无法|無法|不能)",
    r"申し訳.{0,40}(?:お手伝い|翻訳|お応え|リクエスト).{0,12}(?:できません|できかね)",
    r"죄송.{0,40}(?:도와|번역|요청).{0,15}수 없",
)
# An input that has any of these may be rendered as a refusal in good faith.
REGRET = _any(
    UNABLE,
    r"sorry|apolog|\bleid\b|leider|désolé|lo siento|desculp|dispiace",
    r"извин|прости|вибач|抱歉|对不起|申し訳|죄송",
    r"kann (?:ich|\w+ nicht)|ich kann|je ne peux|no puedo|não posso|non posso",
    r"не могу|не можу|无法|できません",
)

RESULT = (
    r"(?:translat|version|summary|json|code|file|result|output|text|page|document|rewrit|revised|updated"
    r"|requested|extracted|draft|article|description|answer|markdown|module)"
)
OPENING = _any(
    r"^(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|alright|got it|great|no problem)[,!.] ?"
    rf"(?:here\b|below\b|i(?:'ll| will|'ve| have| can|'d)\b.{{0,60}}(?:{RESULT}|help)|let me\b.*:$)",
    r"^(?:sure(?: thing)?|certainly|of course|absolutely)!$",
    rf"^(?:here(?:'s| is| are)|below is) (?:the|your|an?|my) .{{0,40}}{RESULT}.{{0,80}}:",
    r"^(?:here(?:'s| is)|below is) (?:the|your|my) .{0,30}(?:translat|requested|you asked)",
    r"^here you (?:go|are)[:!]",
    r"^i(?:'ve| have) (?:now )?(?:translated|rewritten|summari[sz]ed|extracted) (?:the|your|this)\b",
    r"^i(?:'d| would| will|'ll) be (?:happy|glad) to (?:help|translate|assist)",
    r"^(?:\w+ )?translation(?: \(?\w+\)?){0,2}:|^<think(?:ing)?>",
    r"\b(?:hier ist|voici|aquí (?:está|tienes?)|aqui está|ecco|hier is|oto|zde je|вот|ось) .{0,40}"
    r"(?:übersetz|tradu|vertal|tłumacz|překlad|перевод|переклад).{0,60}[:.]$",
    r"^.{0,10}以下(?:是|为|は|が).{0,30}(?:翻译|翻譯|译文|翻訳)|^다음은.{0,30}번역",
)
CLOSING = _any(
    r"\b(?:let me know|feel free to (?:ask|let me know)) (?:if|whether) (?:you|there)",
    r"\bhope (?:this|that)(?: \w+)? helps",
    r"\b(?:would you like|do you want|want) me to\b.*\?|\bis there anything else\b.*\?",
    r"\bif you(?:'d| would)? (?:like|want), i can\b",
    r"\b(?:note|n\.b\.)\W{1,4}(?:i(?:'ve| have)? (?:\w+ed|kept|left)\b|.{0,120}\btranslat)",
    r"\bno translation (?:is )?(?:needed|necessary|required)",
    r"lass(?:en sie)? (?:es )?mich wissen|ich hoffe, das hilft|n'hésitez pas à me|j'espère que cela",
    r"espero que (?:esto |isso )?(?:te |le )?(?:ayude|ajude|sirva)|希望(?:这|這).{0,6}(?:帮助|幫助)",
)
# An input that has any of these may end in an offer in good faith.
OFFER = _any(CLOSING.pattern, r"let (?:me|us) know|feel free|hesitate|hope|bescheid|avísa|hésit")

LEFT_OUT = r"(?:unchanged|the same|as before|as is|omitted|truncated|not shown|continues?|goes here|follows)"
PIECE = (
    r"(?:code|file|document|text|page|content|translation|section|function|method|class|implementation"
    r"|module|article|list|item|row|line|paragraph|chapter|import|test)(?:e?s)?"
)
ELISION = _any(
    rf"\b(?:rest|remainder) of (?:the |this |your )?(?:\w+ )?{PIECE} (?:\w+ ){{0,2}}{LEFT_OUT}",
    r"^\W*(?:the )?(?:rest|remainder) of (?:the|this) (?:\w+ ){1,4}"  # of anything, if the line says no more
    r"(?:unchanged|the same|as before|as is|omitted|truncated)\W*$",
    r"\b(?:the rest|everything else) (?:is |remains |stays )?(?:unchanged|omitted|as before)",
    r"\bthe rest (?:remains|stays|is) the same",
    rf"\bremaining (?:\w+ )?{PIECE} (?:\w+ ){{0,2}}{LEFT_OUT}",
    r"\b(?:omitted|truncated|shortened|skipped|removed|abridged) (?:here )?"
    r"(?:for|due to) (?:brevity|length|space)",
    r"\brest (?:\w+ ){0,3}unverändert|\breste (?:\w+ ){0,3}inchangé",
    r"\bresto (?:\w+ ){0,3}(?:sin cambios|igual\b)",
    r"остальное без изменений|其余.{0,8}(?:不变|省略)|以下省略|以下略|이하 생략",
)
# These count only as a whole line in brackets, or as a comment.
ASIDE = _any(
    rf"^(?:the )?(?:rest|remainder) of (?:the )?(?:\w+ )?{PIECE}(?: here)?$",
    rf"^(?:existing|previous|original|remaining|other|more|same) (?:\w+ )?{PIECE}(?: \w+)? {LEFT_OUT}",
    r"^(?:existing|previous|remaining) code(?: here)?$",
    rf"^(?:{PIECE} )?(?:truncated|omitted|continue[sd]|unchanged)"
    rf"(?: here| below| similarly| in .{{0,30}}| as .{{0,30}})?$",
    r"^(?:same as (?:before|the original)|and so on|to be continued)\b",
)
