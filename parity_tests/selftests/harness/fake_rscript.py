"""A fake Rscript that fits with numpy, so that the Python side of the protocol is tested without R.

FAKE_R is a JSON object of settings: a `log` file, the packages that are `missing`, and a `fault`.
"""

import base64
import json
import os
import signal
import sys

import numpy as np

SETTINGS = json.loads(os.environ["FAKE_R"])
FAULT = SETTINGS.get("fault")


def write_log(text):
    with open(SETTINGS["log"], "a", encoding="utf-8") as file:
        print(text.strip(), file=file)


def send_message(message):
    print(f"unrelated output\nlmparity:{json.dumps(message)}", flush=True)
    print("Warning message: " * 10_000 if FAULT == "noisy" else "", file=sys.stderr, flush=True)


def decode_array(record):
    return np.frombuffer(base64.b64decode(record["doubles"])).reshape(record["shape"], order="F")


def compute_reply(case, id):
    X, y = decode_array(case["X"]), decode_array(case["y"])
    if FAULT == "error":
        return {"error": "system is\n  computationally singular"}
    if FAULT == "crash" and len(y) == 3:
        print("*** caught segfault ***", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    if FAULT == "echo":
        value = X
    else:
        Q, R = np.linalg.qr(X)
        value = np.linalg.solve(R, Q.T @ y) * (1 + 1e-9 if FAULT == "wrong" else 1)
    return {"answer": {"shape": value.shape, "doubles": base64.b64encode(value.tobytes("F")).decode()}}


def main():
    write_log(f"started {os.getpid()}")
    if FAULT == "broken":
        sys.exit("error while loading shared libraries: libR.so")
    packages = [name for name in sys.argv[4:] if name not in SETTINGS.get("missing", ())]
    send_message({"R": "9.9.9", **dict.fromkeys(packages, "1.0-1")})
    cases = {}
    for line in sys.stdin:
        write_log(line)
        request = json.loads(line)
        if request["do"] == "describe":
            send_message({"answer": {"calls": dict.fromkeys(SETTINGS.get("calls", ["lm.coef"]), "")}})
        elif request["do"] == "fit":
            cases = {key: case for key, case in cases.items() if key not in request["forget"]}
            cases[request["key"]] = request["case"]
            send_message({"answer": []})
        else:
            send_message(compute_reply(cases[request["key"]], request["id"]))
    write_log("ended")


if __name__ == "__main__":
    main()
