"""Specs of the families in examples/, for `held_out.py`.

`HELD_OUT` were written down once and before any run, and nothing was tuned on them. The other
optimisers' settings are chosen on `TUNING`, which are among the examples.
"""

IDEAL = {"process": "ideal", "max_theta": 0}
FILM = "RO4350B:0.254mm"

TUNING = "filter", "converter", "reflectarray"

HELD_OUT = {
    "ku-radome": {
        "passbands": "13-15GHz:1dB",
        "stopbands": ["7GHz:15dB", "22GHz:15dB"],
        "max_theta": 30,
        "layers": ["sheet", FILM, "foam:1.5-6mm", "sheet", FILM, "foam:1.5-6mm", FILM, "sheet"],
    },
    "satcom-filter": {
        "passbands": "18-20GHz:1dB",
        "stopbands": "28-30GHz:20dB",
        "layers": ["sheet", "RO3003:0.762/1.524mm", "sheet"],
    },
    "x-reflector": {
        "stopbands": "8-11GHz:20dB",
        "passbands": "2-3GHz:1.5dB",
        "layers": ["sheet", FILM, "foam:2-8mm", FILM, "sheet"],
    },
    "wifi-6-film": {
        "stopbands": "5.15-7.125GHz:15dB",
        "passbands": "0.7-1.9GHz:2dB",
        "max_theta": 20,
        "layers": ["sheet", "PET:0.1mm", "foam:2-10mm", "PET:0.1mm", "sheet"],
    },
    "single-pane": {
        "passbands": "0.7-2.7GHz:3.2dB",
        "layers": ["glass:4mm", "sheet:5ohm"],
        "process": "thin-film",
        "min_feature": "30um",
        "min_fill": 0.92,
    },
    "printed-absorber": {
        "absorb": "8-16GHz:12dB",
        "layers": ["sheet:15-250ohm", "PET:0.1mm", "foam:2-5mm", "ground"],
    },
    "wide-absorber": {
        "absorb": "4-22GHz:13dB",
        "layers": ["sheet:30-900ohm", "air:2-5mm", "sheet:30-900ohm", "air:2-5mm", "ground"],
        **IDEAL,
    },
    "ka-converter": {
        "convert": "18-36GHz:0.5dB",
        "layers": ["sheet", "RO3003:0.762/1.524mm", "ground"],
    },
    "ku-polariser": {
        "circular": "10.7-14.5GHz:2dB:0.5dB",
        "layers": ["sheet", FILM, "foam:2-7mm", "sheet", FILM, "foam:2-7mm", FILM, "sheet"],
        **IDEAL,
    },
    "ism-conductor": {
        "phase": "2.4-2.48GHz:0+-90deg",
        "reflect": "2.4-2.48GHz:3dB",
        "layers": ["sheet", "FR4:3.2mm", "ground"],
    },
    "three-bit-reflectarray": {
        "states": "11.8-12.2GHz:8:15deg",
        "reflect": "11.8-12.2GHz:0.7dB",
        "layers": ["sheet", "RO4003C:1.524mm", "ground"],
    },
    "one-bit-transmitarray": {
        "states": "19.7-20.2GHz:2:20deg",
        "passbands": "19.7-20.2GHz:1dB",
        "layers": ["sheet", "RT5880:1.575mm", "sheet", "RT5880:1.575mm", "sheet"],
    },
}
