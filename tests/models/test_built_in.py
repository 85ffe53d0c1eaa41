"""Larger built-in models, at what the small one cannot do."""

from PIL import Image, ImageDraw

from duologue import Chat
from tests.support.real_models import model_folder


def built_in(name):
    model_folder(f"HuggingFaceTB/{name}-Instruct")
    return f"builtin:HuggingFaceTB/{name}-Instruct"


def test_smollm2_books_a_table_through_the_real_server(tmp_path):
    (host := tmp_path / "host.toml").write_text(
        'name = "Host"\nsystem = "You take bookings for a restaurant."\ntools = ["bookings"]'
    )
    chat = Chat(built_in("SmolLM2-1.7B"), persona=host, temperature=0, max_tokens=70, approve=bool)

    reply = chat.send("Book a table for two at 20:00 today. The name is Anna.")

    booked = next(call for call in reply.calls if call.name == "create_booking")
    assert (booked.arguments["name"], booked.arguments["guests"]) == ("Anna", 2)
    assert "Anna" in booked.result and "20:00" in booked.result


def test_smolvlm_describes_a_picture(tmp_path):
    picture = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(picture).ellipse((40, 40, 216, 216), "red")
    picture.save(file := tmp_path / "shape.png")
    chat = Chat(built_in("SmolVLM-256M"), temperature=0, max_tokens=12)

    assert "red" in chat.send("What colour is the circle?", attach=file).text.lower()
