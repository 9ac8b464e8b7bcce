"""Sends a prompt to devhelp's daemon and relays its questions. See docs/scripting.md for how to run it."""

import os
import sys

import devhelp_pb2 as messages
import grpc
from devhelp_pb2_grpc import DevhelpStub


def ask(socket: str, prompt: str) -> int:
    # By default grpcio names the socket's path as the host, which is not valid HTTP/2.
    daemon = DevhelpStub(grpc.insecure_channel(f"unix:{socket}", [("grpc.default_authority", "devhelp")]))
    env = {name: os.fsencode(value) for name, value in os.environ.items()}
    caller = messages.Caller(dir=os.getcwd(), env=env, interactive=True)
    for event in daemon.Ask(messages.AskRequest(caller=caller, prompt=prompt)):
        match event.WhichOneof("kind"):
            case "text":
                show(event.text.text)
            case "output":
                show(event.output.data.decode(errors="replace"))
            case "question":
                question = event.question
                options = [f"{number}. {option}" for number, option in enumerate(question.options, 1)]
                show("\n".join([*question.lines, *options, f"{question.prompt} [y/N] "]))
                answer = parse_answer(sys.stdin.readline().strip())
                daemon.Answer(messages.AnswerRequest(question=question.id, typed_answer=answer))
            case "finished":
                show(event.finished.message)
                return int(event.finished.exit_code)
    return 1


def parse_answer(line: str) -> messages.Answer:
    if line in ("y", "yes"):
        return messages.Answer(kind=messages.ANSWER_KIND_YES)
    if line == "always":
        return messages.Answer(kind=messages.ANSWER_KIND_ALWAYS)
    if line.isdecimal():
        return messages.Answer(kind=messages.ANSWER_KIND_OPTION, option=int(line))
    return messages.Answer(kind=messages.ANSWER_KIND_NO)


def show(text: str) -> None:
    """A model or a command wrote this, so its control characters are kept from the terminal."""
    print("".join(c for c in text if c.isprintable() or c in "\n\t"), end="", flush=True)


if __name__ == "__main__":
    sys.exit(ask(*sys.argv[1:]))
